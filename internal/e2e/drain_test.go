package e2e_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func writeGzip(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Encoding", "gzip")
	w.WriteHeader(status)
	zw := gzip.NewWriter(w)
	_, _ = io.WriteString(zw, text)
	_ = zw.Close()
}

func TestDrain_FailedResponses_ConnectionIsReused(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		var conns atomic.Int64
		server := protocol.NewUnstartedServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
			switch n % 3 {
			case 1:
				http.Error(w, strings.Repeat("x", 5000), http.StatusServiceUnavailable)
			case 2:
				writeGzip(w, 503, "compressed")
			}
		})
		server.Config.ConnState, server.Base.MaxConnsPerHost = testutil.CountNewConns(&conns), 1
		server.Start()
		transport := retryhttp.New(server.Base, testutil.NoBackoff)
		for range 100 {
			require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, server.URL)).Code)
		}
		assert.EqualValues(t, 1, conns.Load())
		testutil.RequireNoGoroutines(t)
	})
}

func TestDrain_EndlessBody_RetryIsNotDelayed(t *testing.T) {
	for name, writeBody := range map[string]func(http.ResponseWriter, *http.Request){
		"stalls": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"is slow": func(w http.ResponseWriter, r *http.Request) {
			for ; r.Context().Err() == nil; time.Sleep(20 * ms) {
				_, _ = io.WriteString(w, "x")
				testutil.FlushResponse(w)
			}
		},
		"is infinite": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, testutil.InfiniteReader{}) },
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
				server := protocol.StartMemoryServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
					if n == 1 {
						w.WriteHeader(503)
						testutil.FlushResponse(w)
						writeBody(w, r)
					}
				})
				startTime := time.Now()
				assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(server.Base), testutil.NewGet(t, testutil.MockURL)).Code)
				assert.Less(t, time.Since(startTime), 500*ms)
			})
		})
	}
}

func TestDrain_StallBeforeTheGzipHeader_LeaksNothing(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		for _, test := range []struct {
			hasMiddleware bool
			option        retryhttp.Option
		}{{false, nil}, {true, nil}, {true, retryhttp.AttemptTimeout(testutil.HangTimeout)}} {
			released := make(chan struct{})
			server := protocol.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				if n == 1 {
					w.Header().Set("Content-Encoding", "gzip")
					w.WriteHeader(503)
					testutil.FlushResponse(w)
					<-r.Context().Done()
					close(released)
				}
			})
			var base http.RoundTripper = server.Base
			if test.hasMiddleware {
				base = testutil.RoundTripFunc(base.RoundTrip)
			}
			assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(base, test.option), testutil.NewGet(t, server.URL)).Code)
			testutil.RequireNoGoroutines(t)
			<-released
		}
	})
}

func TestPeek_AnyBody_CallerGetsAllOfIt(t *testing.T) {
	content := testutil.GenerateRandomBytes(2, 100<<10)
	newPeekRule := func(n int, observed *string) retryhttp.Option {
		return retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
			start := a.Peek(n)
			*observed = string(start)
			clear(start)
			return true
		})
	}
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(429)
			_, _ = io.WriteString(w, content)
		})
		for peekSize, expected := range map[int]int{-1: 0, 1 << 10: 1 << 10, 1 << 30: 64 << 10} {
			var observed string
			result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, newPeekRule(peekSize, &observed)), testutil.NewGet(t, server.URL))
			assert.NoError(t, result.ReadErr)
			assert.True(t, result.Text == content)
			assert.True(t, observed == content[:expected], "peeked at %d bytes", len(observed))
		}
	})
	testutil.RunVirtual(t, "that is slow", func(t *testing.T) {
		r, w := io.Pipe()
		go func() {
			_, _ = io.WriteString(w, "early ")
			time.Sleep(time.Minute)
			_, _ = io.WriteString(w, "late")
			_ = w.Close()
		}()
		var observed string
		startTime := time.Now()
		resp, err := retryhttp.New(testutil.RespondWithBody(429, r), newPeekRule(100, &observed), retryhttp.MaxAttempts(1)).RoundTrip(testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 500*ms, time.Since(startTime))
		assert.Equal(t, "early ", observed)
		assert.Equal(t, "early late", testutil.CollectResult(resp, err).Text)
	})
	testutil.RunVirtual(t, "that fails", func(t *testing.T) {
		var observed string
		broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
		result := testutil.SendRequest(retryhttp.New(testutil.RespondWithBody(429, broken), newPeekRule(100, &observed), retryhttp.MaxAttempts(1)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, "half", result.Text)
		assert.ErrorIs(t, result.ReadErr, io.ErrUnexpectedEOF)
	})
}

func TestDrain_BodyPanics_CallerPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.RespondWithBody(503, readerFunc(func([]byte) (int, error) { panic("test panic") }))
		assert.PanicsWithValue(t, "test panic", func() { testutil.SendRequest(retryhttp.New(base), testutil.NewGet(t, testutil.MockURL)) })
	})
}

func TestPeek_Two429Bodies_RuleDistinguishesThem(t *testing.T) {
	base := testutil.NewScript(testutil.RespondWithText(429, `{"code":"rate_limit"}`), testutil.RespondWithText(429, `{"code":"insufficient_quota"}`))
	result := testutil.SendRequest(retryhttp.New(base, testutil.NoBackoff, retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return retryhttp.Transient(a) && !strings.Contains(string(a.Peek(1024)), "insufficient_quota")
	})), testutil.NewGet(t, testutil.MockURL))
	assert.Equal(t, 2, base.CountSends())
	assert.JSONEq(t, `{"code":"insufficient_quota"}`, result.Text)
}

func TestWrite_503FromTimeoutHandler_IsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.TimeoutHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) }), time.Second, "")
		server := testutil.HTTP1.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) { slow.ServeHTTP(w, r) })
		result := testutil.SendRequest(retryhttp.New(server.Base), testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil))
		assert.Contains(t, result.Text, "Timeout")
		assert.EqualValues(t, 1, server.RequestCount.Load())

		base := testutil.NewScript(testutil.RespondWithBody(503, testutil.NewStalledBody()))
		resp, err := retryhttp.New(base).RoundTrip(testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil))
		require.NoError(t, err)
		assert.NoError(t, errors.Join(resp.Body.Close(), resp.Body.Close()))
		assert.Equal(t, 1, base.CountSends())
	})
}

func TestPeek_StallBeforeTheGzipHeader_CloseEndsIt(t *testing.T) {
	var freed atomic.Bool
	server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(503)
		testutil.FlushResponse(w)
		<-r.Context().Done()
		freed.Store(true)
	})
	resp, err := retryhttp.New(server.Base).RoundTrip(testutil.NewRequest(t.Context(), "POST", server.URL, nil))
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	testutil.WaitUntil(t, "the server sees the disconnect", freed.Load)
}

func TestDrain_LargeOrCompressedFailure_FreesTheConnectionBeforeTheWait(t *testing.T) {
	for name, writeFailure := range map[string]func(http.ResponseWriter){
		"gzip": func(w http.ResponseWriter) { writeGzip(w, 503, "compressed") },
		"100 KiB": func(w http.ResponseWriter) {
			http.Error(w, strings.Repeat("x", 100<<10), http.StatusServiceUnavailable)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
				if n == 1 {
					w.Header().Set("Retry-After", "100")
					writeFailure(w)
				}
			})
			server.Base.MaxConnsPerHost = 1
			transport := retryhttp.New(testutil.RoundTripFunc(server.Base.RoundTrip))
			waitingCtx, cancelWaiting := context.WithCancel(t.Context())
			var waitingCall sync.WaitGroup
			defer waitingCall.Wait()
			defer cancelWaiting()
			waitingCall.Go(func() { testutil.SendRequest(transport, testutil.NewRequest(waitingCtx, "GET", server.URL, nil)) })
			testutil.WaitUntil(t, "the first call has the connection", func() bool { return server.RequestCount.Load() == 1 })

			ctx, cancel := context.WithTimeout(t.Context(), testutil.HangTimeout)
			defer cancel()
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", server.URL, nil)).Code)
		})
	}
}

func TestPeek_CallerSetsAcceptEncoding_RulesSeeDecodedBytes(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		for text, expectedCount := range map[string]int64{`{"code":"rate_limit"}`: 2, `{"code":8}`: 1} {
			server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				writeGzip(w, 429, text)
			})
			rule := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return assert.Equal(t, text, string(a.Peek(100))) })
			req := testutil.NewRequest(t.Context(), "POST", server.URL, nil, "Accept-Encoding", "gzip")
			result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, retryhttp.MaxAttempts(2), rule), req)
			assert.Equal(t, expectedCount, server.RequestCount.Load(), text)
			assert.Equal(t, testutil.SendRequest(server.Base, req).Text, result.Text, "the caller's bytes are unchanged")
		}
	})
}

func TestPeekWithTimeout_SlowFirstEvent_RetriesAnErrorAndReleasesAHealthyStream(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartMemoryServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			testutil.FlushResponse(w)
			time.Sleep(5 * time.Second)
			switch n {
			case 1:
				panic(http.ErrAbortHandler)
			case 2:
				fmt.Fprint(w, "event: error\ndata: {}\n\n")
			default:
				fmt.Fprint(w, "event: start\ndata: {}\n\n")
				testutil.FlushResponse(w)
				<-r.Context().Done()
			}
		})
		rule := retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
			return retryhttp.Transient(a) || strings.HasPrefix(string(a.PeekWithTimeout(1024, time.Minute)), "event: error")
		})
		startTime := time.Now()
		resp, err := retryhttp.New(server.Base, testutil.NoBackoff, rule).RoundTrip(testutil.NewGet(t, testutil.MockURL))
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, 15*time.Second, time.Since(startTime))
		line, _ := bufio.NewReader(resp.Body).ReadString('\n')
		assert.Equal(t, "event: start\n", line)
	})
}
