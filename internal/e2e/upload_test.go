package e2e_test

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestUpload_EachBodyKind_AttemptsHaveTheSameBytesAndFraming(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		var mu sync.Mutex
		var observed []string
		server := protocol.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			observed = append(observed, fmt.Sprint(crc32.ChecksumIEEE(body), err, r.ContentLength, r.TransferEncoding))
			if n%3 != 0 {
				w.Header().Set("Connection", "close")
				w.WriteHeader(503)
			}
		})
		for _, kind := range uploadKinds {
			for _, size := range []int{0, 5, 32<<10 - 8, 100_001} {
				for _, length := range []int64{int64(size), -1} {
					content := testutil.GenerateRandomBytes(3, size)
					req := testutil.NewRequest(t.Context(), "PUT", server.URL, kind.open(t, content))
					req.ContentLength = length
					result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), req)

					require.Equal(t, 200, result.Code, "%s of %d: %v", kind.name, size, result.Err)
					mu.Lock()
					assert.Equal(t, []string{observed[0], observed[0], observed[0]}, observed, "%s of %d", kind.name, size)
					assert.Contains(t, observed[0], fmt.Sprint(crc32.ChecksumIEEE([]byte(content)), nil))
					observed = nil
					mu.Unlock()
				}
			}
		}
	})
}

func TestUpload_TrailersSetAtEOF_ReachEveryAttempt(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			assert.Equal(t, "42", r.Trailer.Get("X-Sum"))
			if n < 3 {
				w.WriteHeader(503)
			}
		})
		trailer := http.Header{"X-Sum": nil}
		req := testutil.NewRequest(t.Context(), "PUT", server.URL, io.MultiReader(strings.NewReader("hello"), readerFunc(func([]byte) (int, error) {
			trailer.Set("X-Sum", "42")
			return 0, io.EOF
		})))
		req.Trailer = trailer
		assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), req).Code)
	})
}

func TestUpload_NotReplayable_IsSentOnce(t *testing.T) {
	const limit = 100_000
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		for name, test := range map[string]struct {
			size, responseSize int
			getBody            func() (io.ReadCloser, error)
			requests           int64
		}{
			"at the limit":                   {size: limit, responseSize: 10, requests: 6},
			"a byte past the limit":          {size: limit + 1, responseSize: 10, requests: 1},
			"far past the limit":             {size: 10 * limit, responseSize: 2 << 20, requests: 1},
			"GetBody fails":                  {size: 5, responseSize: 10, getBody: func() (io.ReadCloser, error) { return nil, io.EOF }, requests: 1},
			"GetBody fails, a long response": {size: 5, responseSize: 2 << 20, getBody: func() (io.ReadCloser, error) { return nil, io.EOF }, requests: 1},
			"GetBody gives nothing at all":   {size: 5, responseSize: 10, getBody: func() (io.ReadCloser, error) { return nil, nil }, requests: 1},
		} {
			t.Run(name, func(t *testing.T) {
				content, page, events := testutil.GenerateRandomBytes(4, test.size), testutil.GenerateRandomBytes(5, test.responseSize), new(testutil.EventRecorder)
				server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					assert.True(t, string(body) == content)
					w.WriteHeader(503)
					_, _ = io.WriteString(w, page)
				})
				body := testutil.NewReadOnceBody(content)
				req := testutil.NewRequest(t.Context(), "PUT", server.URL, body)
				req.GetBody = test.getBody
				result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, retryhttp.BufferLimit(limit), events.AsOption()), req)

				assert.Equal(t, test.requests, server.RequestCount.Load())
				assert.NoError(t, result.ReadErr)
				assert.True(t, result.Text == page)
				assert.Equal(t, test.requests == 1, strings.HasSuffix(strings.Join(events.ListSteps(), " "), "stop:body_not_replayable"))
				testutil.WaitUntil(t, "the body is closed once", func() bool { return body.CloseCount.Load() == 1 })
			})
		}
	})
}

func TestUpload_CallersReaderFails_IsNotRetried(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
			_, err := io.Copy(io.Discard, r.Body)
			assert.Error(t, err, "a part must not look whole")
		})
		for _, length := range []int64{100, -1} {
			body := &testutil.TrackedBody{Reader: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))}
			req := testutil.NewRequest(t.Context(), "PUT", server.URL, body)
			req.ContentLength = length
			attempts, result := countAttempts(server.Base, req)
			assert.Equal(t, 1, attempts)
			assert.ErrorIs(t, result.Err, io.ErrUnexpectedEOF)
			testutil.WaitUntil(t, "the body is closed once", func() bool { return body.CloseCount.Load() == 1 })
		}
	})
	t.Run("even if the base hides the cause", func(t *testing.T) {
		cause := errors.New("disk failed")
		hidingBase := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			_, _ = io.ReadAll(req.Body)
			return nil, io.EOF
		})
		attempts, result := countAttempts(hidingBase, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, iotest.ErrReader(cause)))
		assert.Equal(t, 1, attempts)
		assert.ErrorIs(t, result.Err, cause)
	})
}

func TestUpload_BaseNeverCloses_BodyIsClosedOnce(t *testing.T) {
	for name, step := range map[string]testutil.RoundTripFunc{
		"read": testutil.EchoRequestBody(200), "unread": testutil.RespondWithStatus(200), "given up": testutil.RespondWithStatus(503), "an error": testutil.FailWith(io.EOF),
		"a panic": func(*http.Request) (*http.Response, error) { panic("test panic") },
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			stream, file := testutil.NewReadOnceBody("hello"), &slowFile{Reader: strings.NewReader("hello")}
			for _, body := range []io.Reader{stream, file} {
				func() {
					defer func() { assert.Equal(t, name == "a panic", recover() != nil) }()
					testutil.SendRequest(retryhttp.New(step), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body))
				}()
			}
			assert.EqualValues(t, 1, stream.CloseCount.Load())
			assert.EqualValues(t, 1, file.closes.Load())
		})
	}
}

func TestUpload_RandomFaults_BodiesAreWholeAndWritesAppliedOnce(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		var applied sync.Map
		server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			var seed, attempt uint64
			var size int
			_, _ = fmt.Sscan(r.Header.Get("Case")+" "+r.Header.Get("Attempt"), &seed, &size, &attempt)
			random := rand.New(rand.NewPCG(seed, attempt))
			fault := random.IntN(8)
			if fault < 3 {
				_, _ = io.CopyN(io.Discard, r.Body, random.Int64N(int64(size)+1))
			} else if body, err := io.ReadAll(r.Body); err == nil {
				assert.True(t, string(body) == testutil.GenerateRandomBytes(seed, size), "case %d", seed)
				_, twice := applied.LoadOrStore(seed, true)
				assert.False(t, twice && r.Method == "POST", "case %d", seed)
			}
			switch fault {
			case 0, 3:
				resetConnection(w)
			case 1:
				w.WriteHeader(503)
			case 2:
				http.Error(w, "slow down", http.StatusTooManyRequests)
			case 4:
				w.WriteHeader(502)
			}
		})
		var succeeded atomic.Int64
		var calls sync.WaitGroup
		for worker := range uint64(8) {
			calls.Go(func() {
				for seed := worker; seed < 240; seed += 8 {
					random := rand.New(rand.NewPCG(seed, 0))
					size := random.IntN(1 << random.IntN(19))
					body := uploadKinds[random.IntN(len(uploadKinds))].open(t, testutil.GenerateRandomBytes(seed, size))
					req := testutil.NewRequest(t.Context(), []string{"PUT", "POST"}[random.IntN(2)], server.URL, body, "Case", fmt.Sprint(seed, size))
					req.ContentLength = []int64{int64(size), -1}[random.IntN(2)]
					transport := retryhttp.New(addAttemptHeader(server.Base), testutil.NoBackoff, retryhttp.BufferLimit(random.Int64N(1<<18)))
					if testutil.SendRequest(transport, req).Code == 200 {
						succeeded.Add(1)
					}
				}
			})
		}
		calls.Wait()
		assert.Greater(t, succeeded.Load(), int64(130), "without retries about 90 would")
		testutil.RequireNoGoroutines(t)
	})
}

func TestUpload_InMemoryWithoutGetBody_ReplaysFromItsInitialPosition(t *testing.T) {
	for _, body := range []io.Reader{strings.NewReader("<hello"), bytes.NewReader([]byte("<hello")), bytes.NewBufferString("<hello")} {
		_, _ = body.Read(make([]byte, 1))
		req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, io.NopCloser(body))
		assert.Equal(t, "hello", testutil.SendRequest(retryhttp.New(testutil.NewScript(testutil.EchoRequestBody(503), testutil.EchoRequestBody(200)), testutil.NoBackoff, retryhttp.BufferLimit(0)), req).Text)
	}
}
