package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestGetBody_SharedReader_IsCalledAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startTime, shared := time.Now(), strings.NewReader("hello")
		req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, io.MultiReader(shared))
		req.GetBody = func() (io.ReadCloser, error) {
			assert.Equal(t, time.Second, time.Since(startTime))
			_, err := shared.Seek(0, io.SeekStart)
			return io.NopCloser(shared), err
		}
		assert.Equal(t, "hello", testutil.SendRequest(retryhttp.New(testutil.NewScript(testutil.EchoRequestBody(503), testutil.EchoRequestBody(200)), testutil.UseConstantBackoff(time.Second)), req).Text)
	})
}

// setSharedGetBody gives req a GetBody that rewinds one reader, and wraps it afresh.
func setSharedGetBody(req *http.Request, shared io.ReadSeeker) *http.Request {
	req.GetBody = func() (io.ReadCloser, error) {
		_, err := shared.Seek(0, io.SeekStart)
		return io.NopCloser(io.MultiReader(shared)), err
	}
	req.Body, _ = req.GetBody()
	return req
}

// readSlowly reads a byte each millisecond, and checks that a body which ends is whole.
func readSlowly(t *testing.T, expected string) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		var result bytes.Buffer
		var err error
		for ; err == nil; time.Sleep(ms) {
			_, err = io.CopyN(&result, req.Body, 1)
		}
		assert.True(t, err != io.EOF || result.String() == expected, "a copy of %d bytes", result.Len())
		return testutil.RespondWithStatus(200)(req)
	}
}

func TestGetBody_SharedReader_AttemptsDoNotInterleave(t *testing.T) {
	content := testutil.GenerateRandomBytes(32, 200)
	testutil.RunVirtual(t, "in a hedge", func(t *testing.T) {
		base := testutil.NewScript(readSlowly(t, content))
		result := testutil.SendRequest(retryhttp.New(base, hedged), setSharedGetBody(testutil.NewRequest(t.Context(), "QUERY", testutil.MockURL, nil), strings.NewReader(content)))
		assert.Equal(t, 200, result.Code)
		assert.Equal(t, 2, base.CountSends())
		time.Sleep(time.Second)
	})
	testutil.RunVirtual(t, "in a retry after an early response", func(t *testing.T) {
		early := func(req *http.Request) (*http.Response, error) {
			go testutil.SendRequest(readSlowly(t, content), req)
			return testutil.RespondWithStatus(503)(req)
		}
		result := testutil.SendRequest(retryhttp.New(testutil.NewScript(early, readSlowly(t, content))), setSharedGetBody(testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, nil), strings.NewReader(content)))
		assert.Equal(t, 200, result.Code)
		time.Sleep(time.Second)
	})
}

func TestGetBody_StaleWithBodyInMemory_BodyIsReplayed(t *testing.T) {
	req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, strings.NewReader("card=4242"))
	req.Body = io.NopCloser(strings.NewReader("card=****"))
	assert.Equal(t, "card=****", testutil.SendRequest(retryhttp.New(testutil.NewScript(testutil.EchoRequestBody(503), testutil.EchoRequestBody(200)), testutil.NoBackoff), req).Text)
}

func TestGetBody_SlowBody_IsSentWholeAndNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		time.AfterFunc(time.Minute, func() { _, _ = io.WriteString(w, "late"); _ = w.Close() })
		req, base := testutil.NewRequest(t.Context(), "QUERY", testutil.MockURL, io.MultiReader(strings.NewReader("early "), r)), testutil.NewScript(testutil.EchoRequestBody(200))
		req.GetBody = func() (io.ReadCloser, error) { return nil, io.EOF }
		assert.Equal(t, "early late", testutil.SendRequest(retryhttp.New(base, hedged), req).Text)
		assert.Equal(t, []time.Duration{250 * ms}, base.SendTimes)
	})
}

func TestGetBody_BaseResends_TrailersAreKept(t *testing.T) {
	trailer := http.Header{"Sum": nil}
	openBody := func() (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(strings.NewReader("x"), readerFunc(func([]byte) (int, error) {
			trailer.Set("Sum", "42")
			return 0, io.EOF
		}))), nil
	}
	req := testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil)
	req.Body, _ = openBody()
	req.GetBody = openBody
	req.Trailer = trailer
	base := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		_ = req.Body.Close()
		body, err := req.GetBody()
		if err != nil {
			return nil, err
		}
		content, _ := io.ReadAll(body)
		return testutil.RespondWithText(200, string(content)+req.Trailer.Get("Sum"))(req)
	})
	assert.Equal(t, "x42", testutil.SendRequest(retryhttp.New(base), req).Text)
}

// replaceBody is middleware that changes the case of Body, as a cipher or a redactor
// would change its bytes, and leaves GetBody.
func replaceBody(next http.RoundTripper, wrap func(io.Reader) io.Reader) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		content, _ := io.ReadAll(req.Body)
		replaced := req.Clone(req.Context())
		replaced.Body = io.NopCloser(wrap(bytes.NewReader(bytes.ToUpper(content))))
		return next.RoundTrip(replaced)
	}
}

func keepInMemory(reader io.Reader) io.Reader { return reader }

func TestGetBody_StaleAfterMiddleware_IsNeverSent(t *testing.T) {
	// Only the end differs, so a comparison of the part that was sent is not enough.
	plaintext := strings.Repeat("-", 2<<20) + "secret"
	for name, failure := range map[string]func(http.ResponseWriter, *http.Request){
		"after the upload":  func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
		"before the upload": func(http.ResponseWriter, *http.Request) {},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
				server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
					failure(w, r)
					w.WriteHeader(503)
				})
				events := new(testutil.EventRecorder)
				transport := replaceBody(retryhttp.New(server.Base, testutil.NoBackoff, events.AsOption()), iotest.HalfReader)
				testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", server.URL, strings.NewReader(plaintext)))
				assert.EqualValues(t, 1, server.RequestCount.Load())
				assert.Contains(t, events.ListSteps(), "stop:body_not_replayable")
			})
		})
	}
}

func TestGetBody_StaleAndNetHTTPResends_IsNeverSent(t *testing.T) {
	for name, test := range map[string]struct {
		wrap         func(io.Reader) io.Reader
		expectedCode int
	}{"Body in memory": {keepInMemory, 200}, "a streamed Body": {iotest.HalfReader, 0}} {
		t.Run(name, func(t *testing.T) {
			server := testutil.HTTP1.StartServer(t, func(n int64, _ http.ResponseWriter, r *http.Request) {
				content, _ := io.ReadAll(r.Body)
				assert.Equal(t, "SECRET", string(content))
				if n == 2 { // on a reused connection, so net/http resends a request with a key
					panic(http.ErrAbortHandler)
				}
			})
			transport := replaceBody(retryhttp.New(server.Base, testutil.NoBackoff), test.wrap)
			for _, expectedCode := range []int{200, test.expectedCode} {
				req := testutil.NewRequest(t.Context(), "POST", server.URL, strings.NewReader("secret"), "Idempotency-Key", "key")
				assert.Equal(t, expectedCode, testutil.SendRequest(transport, req).Code)
			}
		})
	}
}

func TestGetBody_StaleAndDownloadBreaks_IsNeverSent(t *testing.T) {
	for name, test := range map[string]struct {
		wrap     func(io.Reader) io.Reader
		expected string
	}{"Body in memory": {keepInMemory, "results"}, "a streamed Body": {iotest.HalfReader, "res"}} {
		t.Run(name, func(t *testing.T) {
			server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				content, _ := io.ReadAll(r.Body)
				assert.Equal(t, "SECRET", string(content))
				w.Header().Set("ETag", `"1"`)
				w.Header().Set("Content-Length", "7")
				fmt.Fprint(w, "res")
				if n > 1 {
					fmt.Fprint(w, "ults")
				}
			})
			transport := replaceBody(retryhttp.New(server.Base, testutil.NoBackoff), test.wrap)
			result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "GET", server.URL, strings.NewReader("secret")))
			assert.Equal(t, test.expected, result.Text)
			assert.Equal(t, test.expected == "results", result.ReadErr == nil)
		})
	}
}

func TestGetBody_BodyIsWrappedButUnchanged_IsRetried(t *testing.T) {
	content := strings.Repeat("-", 2<<20)
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				w.WriteHeader(503)
				return
			}
			size, _ := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, size)
		})
		transport := replaceBody(retryhttp.New(server.Base, testutil.NoBackoff), iotest.HalfReader)
		result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", server.URL, strings.NewReader(content)))
		assert.Equal(t, fmt.Sprint(len(content)), result.Text)
	})
}
