package e2e_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func newPost(ctx context.Context, url string, header ...string) *http.Request {
	return testutil.NewRequest(ctx, "POST", url, strings.NewReader("pay"), header...)
}

func TestWrite_ErrorResponse_IsRetriedOnlyIfRejected(t *testing.T) {
	const json = "application/json"
	for name, c := range map[string]struct {
		status      int
		body        string
		header      []string
		isRejection bool
	}{
		"a timeout middleware's 408":       {408, "Request Timeout", nil, false},
		"a plain 503":                      {503, `{"message":"Service Unavailable"}`, nil, false},
		"Varnish":                          {503, "Backend fetch failed", []string{"Via", "1.1 varnish", "Retry-After", "0"}, false},
		"grpc-gateway's 429":               {429, `{"code":8, "message":"larger than max"}`, []string{"Content-Type", json}, false},
		"the same, reordered":              {429, `{"message":"` + strings.Repeat("x", 9000) + "\",\n \"code\" : 8}", nil, false},
		"the same, in protobuf":            {429, "\x08\x08\x12\x03big", nil, false},
		"Connect's 429":                    {429, `{"code":"resource_exhausted"}`, []string{"Content-Type", json}, false},
		"a 429 with a gRPC status":         {429, "", []string{"Grpc-Status", "8"}, false},
		"a 429 that cannot be read":        {429, "?", []string{"Content-Type", json, "Content-Encoding", "br"}, false},
		"the same, on the last of a quota": {429, `{"code":8}`, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1"}, false},
		"Connect's 429 with Retry-After":   {429, `{"code":"resource_exhausted"}`, []string{"Retry-After", "0"}, true},
		"a 429 with another code":          {429, `{"code":88}`, []string{"Content-Type", json}, true},
		"a limiter's compressed page":      {429, "?", []string{"Content-Type", "text/html", "Content-Encoding", "br"}, true},
		"a 503 with Retry-After":           {503, "", []string{"Retry-After", "0"}, true},
		"Varnish without its headers":      {503, "<!DOCTYPE html>", []string{"Content-Type", "text/html", "Retry-After", "0"}, false},
		"the same, labeled as JSON":        {503, "<!DOCTYPE html>", []string{"Retry-After", "0"}, false},
		"a 500 with X-Should-Retry":        {500, "", []string{"X-Should-Retry", "true"}, false},
		"a 504 with X-Should-Retry":        {504, "", []string{"X-Should-Retry", "true"}, false},
		"Elasticsearch's partial update":   {429, `{"updated":0,"failures":[{"status":429}]}`, nil, false},
		"a partial batch with Retry-After": {429, `{"accepted":7}`, []string{"Retry-After", "0"}, false},
		"a 503 with X-Should-Retry":        {503, "", []string{"X-Should-Retry", "true"}, true},
		"a limiter's HTML page":            {429, "<html>", []string{"Content-Type", "text/html"}, true},
		"a 425":                            {425, "", nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocol(t, func(t *testing.T, p testutil.Protocol) {
				server := p.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", json)
					for name, values := range testutil.NewHeader(c.header...) {
						w.Header()[name] = values
					}
					w.WriteHeader(c.status)
					_, _ = io.WriteString(w, c.body)
				})
				result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), newPost(t.Context(), server.URL))
				assert.Equal(t, c.status, result.Code)
				assert.Equal(t, c.body, result.Text)
				assert.Equal(t, c.isRejection, server.RequestCount.Load() > 1)
			})
		})
	}
}

func TestWrite_CompressedError_IsClassifiedByDecodedBody(t *testing.T) {
	for body, expectedSendCount := range map[string]int64{`{"error":"rate limit"}`: 2, `{"failures":[{}]}`: 1, `{"code":8}`: 1} {
		var compressed bytes.Buffer
		encoder := gzip.NewWriter(&compressed)
		_, _ = io.WriteString(encoder, body)
		require.NoError(t, encoder.Close())
		server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(429)
			_, _ = w.Write(compressed.Bytes())
		})
		transport := retryhttp.New(server.Base, testutil.NoBackoff, retryhttp.MaxAttempts(2))
		result := testutil.SendRequest(transport, newPost(t.Context(), server.URL, "Accept-Encoding", "gzip"))
		assert.Equal(t, compressed.String(), result.Text)
		assert.Equal(t, expectedSendCount, server.RequestCount.Load(), body)
	}
}

func TestWrite_NotAppliedRule_AddsOnlyEvidence(t *testing.T) {
	rule := retryhttp.NotApplied(retryhttp.Status(503, 412))
	assert.True(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.RespondWithStatus(503), rule))
	assert.True(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.RespondWithStatus(503), rule, retryhttp.NotApplied(nil)))
	assert.True(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.RespondWithStatus(429), rule), "the built-in evidence stays")
	assert.True(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.FailWith(&testutil.ResponseError{Response: &http.Response{StatusCode: 503}}), rule))
	assert.False(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.RespondWithStatus(502), rule))
	assert.False(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.FailWith(io.EOF), rule))
	assert.False(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.RespondWithStatus(412), rule))
	assert.True(t, testutil.IsRetried(t, newPost(t.Context(), testutil.MockURL), testutil.RespondWithStatus(412), rule, retryhttp.RetryIf(retryhttp.Status(412))))
}

func TestWrite_ConflictAfterLostResponse_ReportsUnknownOutcome(t *testing.T) {
	refusedDial := testutil.FailWith(&net.OpError{Op: "dial", Err: io.EOF})
	for name, c := range map[string]struct {
		method  string
		before  []testutil.RoundTripFunc
		unknown bool
	}{
		"a lost reply":             {"PUT", []testutil.RoundTripFunc{testutil.FailWith(io.ErrUnexpectedEOF)}, true},
		"a lost reply, then a 429": {"DELETE", []testutil.RoundTripFunc{testutil.FailWith(io.ErrUnexpectedEOF), testutil.RespondWithStatus(429)}, true},
		"a gateway's 504":          {"PUT", []testutil.RoundTripFunc{testutil.RespondWithStatus(504)}, true},
		"nothing":                  {"PUT", nil, false},
		"only rejections":          {"PUT", []testutil.RoundTripFunc{refusedDial, testutil.RespondWithStatus(429), testutil.RespondWithStatus(503, "Retry-After", "1")}, false},
		"a read":                   {"GET", []testutil.RoundTripFunc{testutil.FailWith(io.ErrUnexpectedEOF)}, false},
	} {
		for _, status := range []int{409, 412} {
			testutil.RunVirtual(t, fmt.Sprint(status, " after ", name), func(t *testing.T) {
				conflict := testutil.NewReadOnceBody("")
				result := testutil.SendRequest(retryhttp.New(testutil.NewScript(append(c.before, testutil.RespondWithBody(status, conflict))...)), testutil.NewRequest(t.Context(), c.method, testutil.MockURL, nil))
				assert.EqualValues(t, 1, conflict.CloseCount.Load())
				if !c.unknown {
					assert.Equal(t, status, result.Code)
					return
				}
				assert.Equal(t, retryhttp.ReasonOutcomeUnknown, testutil.GetErrorReason(result.Err))
				assert.Equal(t, strings.Contains(name, "lost"), errors.Is(result.Err, io.ErrUnexpectedEOF))
			})
		}
	}
	testutil.ForEachProtocol(t, func(t *testing.T, p testutil.Protocol) {
		server := p.StartServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
			if n == 1 {
				resetConnection(w)
			} else {
				w.WriteHeader(412)
			}
		})
		result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), testutil.NewRequest(t.Context(), "PUT", server.URL, strings.NewReader("v2"), "If-Match", contentETag))
		assert.ErrorContains(t, result.Err, "the outcome is unknown")
	})
}

// openIdleConnections leaves count idle connections in base's pool, or one for HTTP/2.
func openIdleConnections(t *testing.T, base http.RoundTripper, url string, count int) {
	for _, result := range startCalls(t.Context(), base, url+"/warm", count)() {
		require.Equal(t, 200, result.Code, result.Err)
	}
}

// holdFirstRequests holds the first n requests until all have arrived, so that each has a
// connection of its own, and gives the rest to h.
func holdFirstRequests(n int, h testutil.Handler) testutil.Handler {
	var arrived sync.WaitGroup
	arrived.Add(n)
	return func(number int64, w http.ResponseWriter, r *http.Request) {
		if number > int64(n) {
			h(number-int64(n), w, r)
			return
		}
		arrived.Done()
		arrived.Wait()
	}
}

func TestWrite_NoBodyOnIdleConnections_IsNotResent(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		header []string
		option retryhttp.Option
	}{
		"a blank key":            {"POST", []string{"Idempotency-Key", ""}, nil},
		"a GET, marked as write": {"GET", nil, retryhttp.Idempotent(false)},
	} {
		t.Run(name, func(t *testing.T) {
			server := testutil.HTTP1.StartServer(t, holdFirstRequests(20, func(_ int64, w http.ResponseWriter, _ *http.Request) { resetConnection(w) }))
			server.Base.MaxIdleConnsPerHost = 20
			for _, base := range []http.RoundTripper{server.Base, testutil.RoundTripFunc(server.Base.RoundTrip), nil} {
				if server.RequestCount.Load() == 0 {
					openIdleConnections(t, base, server.URL, 20)
				}
				before := server.RequestCount.Load()
				result := testutil.SendRequest(retryhttp.New(base, testutil.NoBackoff, c.option), testutil.NewRequest(t.Context(), c.method, server.URL, nil, c.header...))
				assert.Equal(t, retryhttp.ReasonNotIdempotent, testutil.GetErrorReason(result.Err))
				time.Sleep(20 * ms) // for a resend that is already in flight
				assert.Equal(t, before+1, server.RequestCount.Load())
			}
		})
	}
}

func TestWrite_NoBody_ReachesServerUnchanged(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, p testutil.Protocol) {
		server := p.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.ContentLength, r.TransferEncoding, r.Header)
		})
		req := testutil.NewRequest(t.Context(), "POST", server.URL, nil)
		result := testutil.SendRequest(retryhttp.New(server.Base), req)
		assert.Equal(t, testutil.SendRequest(server.Base, req).Text, result.Text)
		assert.Same(t, req, result.Request)
	})
}

func TestWrite_ProtocolError_IsNotResent(t *testing.T) {
	for name, body := range map[string]func() io.Reader{
		"with GetBody":              func() io.Reader { return strings.NewReader("pay") },
		"read once":                 func() io.Reader { return testutil.NewReadOnceBody("pay") },
		"with no body":              func() io.Reader { return nil },
		"with no body, after a 103": func() io.Reader { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			var arrivalCount atomic.Int64
			url := startFrameServer(t, func(conn net.Conn, stream uint32, _ string) bool {
				if strings.Contains(name, "103") {
					writeFrame(conn, frameHeaders, flagEndHeaders, stream, 0x08, 3, '1', '0', '3')
				}
				defer writeFrame(conn, frameReset, 0, stream, 0, 0, 0, 1)
				return arrivalCount.Add(1) < 50
			})
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			_, result := countAttempts(&http.Transport{Protocols: testutil.HTTP2.ToProtocols()}, testutil.NewRequest(ctx, "POST", url, body()))
			assert.Equal(t, retryhttp.ReasonNotIdempotent, testutil.GetErrorReason(result.Err))
			assert.EqualValues(t, 1, arrivalCount.Load())
		})
	}
}

func TestWrite_RefusedStream_IsResent(t *testing.T) {
	for _, body := range []io.Reader{nil, strings.NewReader("pay")} {
		var arrivalCount atomic.Int64
		url := startFrameServer(t, func(conn net.Conn, stream uint32, _ string) bool {
			if arrivalCount.Add(1) == 1 {
				writeFrame(conn, frameReset, 0, stream, 0, 0, 0, 7)
			} else {
				writeFrame(conn, frameHeaders, flagEndHeaders|flagEndStream, stream, 0x88) // status 200
			}
			return true
		})
		_, result := countAttempts(&http.Transport{Protocols: testutil.HTTP2.ToProtocols()}, testutil.NewRequest(t.Context(), "POST", url, body))
		assert.Equal(t, 200, result.Code, result.Err)
	}
}

func TestWrite_IdempotentInContext_CoversOnlyCallersRequest(t *testing.T) {
	for name, middlewareFails := range map[string]bool{"the middleware continues": false, "the middleware fails": true} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			audit := testutil.NewScript(testutil.RespondWithStatus(500))
			middleware := func(req *http.Request) (*http.Response, error) {
				testutil.SendRequest(retryhttp.New(audit), newPost(req.Context(), "http://audit.test"))
				if middlewareFails {
					return nil, errors.New("no audit")
				}
				return testutil.RespondWithStatus(200)(req)
			}
			ctx := retryhttp.WithPolicy(t.Context(), retryhttp.Idempotent(true))
			testutil.SendRequest(retryhttp.New(testutil.NewScript(middleware)), newPost(ctx, testutil.MockURL))
			assert.Equal(t, 1, audit.CountSends())
		})
	}
	for name, change := range map[string]func(*http.Request){
		"as it is":  func(*http.Request) {},
		"rewritten": func(req *http.Request) { req.URL.Path = "/v2" + req.URL.Path },
	} {
		testutil.RunVirtual(t, "the caller's request, passed down "+name, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(500))
			inner := retryhttp.New(base)
			middleware := func(req *http.Request) (*http.Response, error) {
				req = req.Clone(req.Context())
				change(req)
				return inner.RoundTrip(req)
			}
			testutil.SendRequest(retryhttp.New(testutil.NewScript(middleware)), newPost(retryhttp.WithPolicy(t.Context(), retryhttp.Idempotent(true)), testutil.MockURL))
			assert.Equal(t, 6, base.CountSends())
		})
	}
}

func TestWrite_FailureAfterRedirectBelow_IsNotEvidence(t *testing.T) {
	for name, next := range map[string]testutil.RoundTripFunc{"a dial error": testutil.FailWith(&net.OpError{Op: "dial", Err: io.EOF}), "a 503 that a rule accepts": testutil.RespondWithStatus(503)} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(303, "Location", "/receipt"), next)
			middleware := func(req *http.Request) (*http.Response, error) {
				return testutil.NewClient(base).Post(testutil.MockURL, "", req.Body)
			}
			testutil.SendRequest(retryhttp.New(testutil.NewScript(middleware), retryhttp.NotApplied(retryhttp.Status(503))), newPost(t.Context(), testutil.MockURL))
			assert.Equal(t, 2, base.CountSends())
		})
	}
}

// uncomparableConn would make == panic.
type uncomparableConn struct {
	net.Conn
	_ func()
}

func TestWrite_MiddlewareSendsOwnRequest_Succeeds(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, p testutil.Protocol) {
		server := p.StartServer(t, func(int64, http.ResponseWriter, *http.Request) {})
		server.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return uncomparableConn{Conn: conn}, err
		}
		middleware := func(req *http.Request) (*http.Response, error) {
			testutil.SendRequest(server.Base, testutil.NewRequest(req.Context(), "GET", server.URL+"/token", nil))
			return server.Base.RoundTrip(req)
		}
		assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(testutil.NewScript(middleware)), testutil.NewRequest(t.Context(), "POST", server.URL, nil, "Idempotency-Key", "")).Code)
	})
}

func TestWrite_KeyedInStackedTransports_IsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := retryhttp.New(testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(201)))
		result := testutil.SendRequest(retryhttp.New(inner, retryhttp.AttemptTimeout(time.Minute)), newPost(t.Context(), testutil.MockURL, "Idempotency-Key", "k"))
		assert.Equal(t, 201, result.Code)
	})
}
