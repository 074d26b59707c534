package e2e_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestUpload_Stream_IsNotReadAhead(t *testing.T) {
	body := testutil.NewReadOnceBody(testutil.GenerateRandomBytes(6, 1000))
	base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
		assert.Zero(t, body.ByteCount.Load())
		_, _ = io.ReadFull(req.Body, make([]byte, 10))
		return testutil.RespondWithStatus(503)(req)
	}, func(req *http.Request) (*http.Response, error) {
		assert.EqualValues(t, 10, body.ByteCount.Load())
		return testutil.EchoRequestBody(200)(req)
	})
	assert.Equal(t, testutil.GenerateRandomBytes(6, 1000), testutil.SendRequest(retryhttp.New(base, testutil.NoBackoff), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body)).Text)
}

func TestUpload_IdleWriter_RetryProceeds(t *testing.T) {
	for name, failure := range map[string]func(http.ResponseWriter, *http.Request){
		"an early 503": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "0")
			w.WriteHeader(503)
			testutil.FlushResponse(w)
		},
		"an attempt timeout": func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
				server := protocol.StartMemoryServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
					_ = http.NewResponseController(w).EnableFullDuplex()
					lines := bufio.NewScanner(r.Body)
					for lines.Scan() && n > 1 {
						fmt.Fprintln(w, "got", lines.Text())
						testutil.FlushResponse(w)
					}
					if n == 1 {
						failure(w, r)
					}
				})
				r, w := io.Pipe()
				go fmt.Fprintln(w, "one")
				body := &testutil.TrackedBody{Reader: r}
				resp, err := retryhttp.New(server.Base, retryhttp.AttemptTimeout(time.Second)).RoundTrip(testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body))
				require.NoError(t, err)
				replies := bufio.NewReader(resp.Body)
				for _, next := range []string{"one", "two", "three"} {
					if next != "one" {
						fmt.Fprintln(w, next)
					}
					line, _ := replies.ReadString('\n')
					assert.Equal(t, "got "+next+"\n", line)
				}
				_ = w.Close()
				assert.NoError(t, testutil.CollectResult(resp, nil).ReadErr)
				synctest.Wait()
				assert.EqualValues(t, 1, body.CloseCount.Load())
			})
		})
	}
}

func TestUpload_IdleWriter_CancellationEndsTheCall(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartMemoryServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		for _, limit := range []int64{1 << 20, 2} {
			r, w := io.Pipe()
			go fmt.Fprint(w, "hello")
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			startTime := time.Now()
			err := testutil.SendRequest(retryhttp.New(server.Base, retryhttp.BufferLimit(limit)), testutil.NewRequest(ctx, "PUT", testutil.MockURL, r)).Err
			cancel()

			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, time.Second, time.Since(startTime))
			synctest.Wait() // a RoundTripper may close the body just after it returns
			_, err = fmt.Fprint(w, "more")
			assert.ErrorIs(t, err, io.ErrClosedPipe, "the writer gets an error")
		}
	})
}

// blockingCloseBody is like a server's request body, whose Close waits for a Read.
type blockingCloseBody struct{ unblock chan struct{} }

func (b blockingCloseBody) Read([]byte) (int, error) { <-b.unblock; return 0, io.EOF }
func (b blockingCloseBody) Close() error             { <-b.unblock; return nil }

func TestUpload_CloseBlocksOnRead_CallIsNotDelayed(t *testing.T) {
	for name, limit := range map[string]int64{"recorded": 100, "past the limit": 1} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			idle := blockingCloseBody{make(chan struct{})}
			time.AfterFunc(time.Minute, func() { close(idle.unblock) })
			body := struct {
				io.Reader
				io.Closer
			}{io.MultiReader(strings.NewReader("hello"), idle), idle}
			early := func(req *http.Request) (*http.Response, error) {
				go func() { _, _ = io.Copy(io.Discard, req.Body) }()
				synctest.Wait()
				return testutil.RespondWithStatus(403)(req)
			}
			startTime := time.Now()

			result := testutil.SendRequest(retryhttp.New(testutil.NewScript(early), retryhttp.BufferLimit(limit)), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body))

			assert.Equal(t, 403, result.Code)
			assert.Less(t, time.Since(startTime), time.Second)
			<-idle.unblock
		})
	}
}

func TestStallTimeout_Upload(t *testing.T) {
	content := testutil.GenerateRandomBytes(34, 4<<20)
	stall := retryhttp.StallTimeout(time.Second)
	for _, kind := range uploadKinds[:2] {
		t.Run("the server stops reading: "+kind.name, func(t *testing.T) {
			testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
				server := protocol.StartMemoryServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
					if n == 1 {
						time.Sleep(30 * time.Second)
					}
					size, _ := io.Copy(io.Discard, r.Body)
					fmt.Fprint(w, size)
				})
				startTime := time.Now()
				result := testutil.SendRequest(retryhttp.New(server.Base, stall, testutil.NoBackoff), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, kind.open(t, content)))
				assert.Equal(t, fmt.Sprint(len(content)), result.Text)
				// The blocked stream may hold its connection's whole window, and stall one more attempt.
				assert.Contains(t, []time.Duration{time.Second, 2 * time.Second}, time.Since(startTime))
			})
		})
	}
	t.Run("a slow source and a slow server are not stalls", func(t *testing.T) {
		testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
			server := protocol.StartMemoryServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
				for err := error(nil); err == nil; time.Sleep(300 * ms) {
					_, err = io.CopyN(io.Discard, r.Body, 32<<10)
				}
				time.Sleep(time.Minute)
			})
			pause := readerFunc(func([]byte) (int, error) { time.Sleep(time.Minute); return 0, io.EOF })
			body := io.MultiReader(strings.NewReader(content), pause, strings.NewReader("end"))
			assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(server.Base, stall), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body)).Code)
			assert.EqualValues(t, 1, server.RequestCount.Load())
		})
	})
	synctest.Test(t, func(t *testing.T) {
		unresponsive := func(req *http.Request) (*http.Response, error) {
			_, _ = req.Body.Read(make([]byte, 1))
			return testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200))(req)
		}
		result := testutil.SendRequest(retryhttp.New(testutil.NewScript(unresponsive), stall), newPost(t.Context(), testutil.MockURL))
		assert.Equal(t, retryhttp.ReasonNotIdempotent, testutil.GetErrorReason(result.Err), "a blocked write is not repeated")
		assert.ErrorContains(t, result.Err, "stall timeout")
	})
}

// failingCloseBody is like the output of a command, whose Close gives its exit status.
type failingCloseBody struct{ io.Reader }

func (failingCloseBody) Close() error {
	time.Sleep(10 * ms)
	return errors.New("exit status 1")
}

func TestUpload_CloseFailsLate_IsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			defer synctest.Wait()
			defer func() { go req.Body.Close() }()
			return testutil.EchoRequestBody(503)(req)
		})
		err := testutil.SendRequest(retryhttp.New(base, testutil.NoBackoff), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, failingCloseBody{testutil.NewReadOnceBody("half a dump")})).Err
		assert.ErrorContains(t, err, "exit status 1")
		assert.Equal(t, 1, base.CountSends())
		time.Sleep(time.Second)
	})
}

func TestUpload_CloseFailsAfterTheResponse_BaseGetsTheError(t *testing.T) {
	base := testutil.NewScript(testutil.RespondWithStatus(200))
	resp, err := retryhttp.New(base).RoundTrip(testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, failingCloseBody{testutil.NewReadOnceBody("half a dump")}))
	defer testutil.CollectResult(resp, err)
	body := base.Requests[0].Body
	_, _ = io.Copy(io.Discard, body)
	assert.ErrorContains(t, body.Close(), "exit status 1")
}

func TestUpload_CloseFails_UploadIsAborted(t *testing.T) {
	for name, option := range map[string]retryhttp.Option{"recorded": nil, "too long to record": retryhttp.BufferLimit(2)} {
		t.Run(name, func(t *testing.T) {
			var stored atomic.Int64
			server := testutil.HTTP1.StartServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
				if _, err := io.ReadAll(r.Body); err == nil {
					stored.Add(1)
				}
			})
			result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, option), testutil.NewRequest(t.Context(), "PUT", server.URL, failingCloseBody{testutil.NewReadOnceBody("half a dump")}))
			server.Stop()
			assert.ErrorContains(t, result.Err, "exit status 1")
			assert.LessOrEqual(t, server.RequestCount.Load(), int64(1))
			assert.Zero(t, stored.Load())
		})
	}
}
