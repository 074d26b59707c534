package e2e_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// retryClosedConnection resends a request until base reports the real error. When net/http cannot
// write a request it closes the connection, and about once in a thousand reports only that.
func retryClosedConnection(base http.RoundTripper) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		for retryCount := 0; retryCount < 3 && errors.Is(err, net.ErrClosed) && req.GetBody != nil; retryCount++ {
			req = req.Clone(req.Context())
			req.Body, _ = req.GetBody()
			resp, err = base.RoundTrip(req)
		}
		return resp, err
	}
}

func TestNetwork_RequestMayHaveArrived_RetriesOnlyIdempotent(t *testing.T) {
	for name, failure := range map[string]func(http.ResponseWriter){
		"an aborted handler": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a reset":            resetConnection,
		"a 502":              func(w http.ResponseWriter) { w.WriteHeader(502) },
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocol(t, func(t *testing.T, p testutil.Protocol) {
				for _, c := range []struct {
					method, key  string
					arrivalCount int64
				}{{"GET", "", 2}, {"POST", "k1", 2}, {"POST", "", 1}} {
					server := p.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
						body, _ := io.ReadAll(r.Body)
						assert.Equal(t, "pay"+c.key, string(body)+r.Header.Get("Idempotency-Key"))
						if n == 1 {
							failure(w)
						}
					})
					req := testutil.NewRequest(t.Context(), c.method, server.URL, strings.NewReader("pay"))
					if c.key != "" {
						req.Header.Set("Idempotency-Key", c.key)
					}
					_, result := countAttempts(server.Base, req)
					assert.Equal(t, c.arrivalCount, server.RequestCount.Load(), c)
					assert.Equal(t, c.arrivalCount == 2, result.Code == 200, c)
				}
			})
		})
	}
}

func TestNetwork_WriteOnReusedConnection_IsNotResent(t *testing.T) {
	notIdempotent := retryhttp.Idempotent(false)
	for name, c := range map[string]struct {
		method string
		header []string
		option retryhttp.Option
	}{
		"a blank key":            {"POST", []string{"Idempotency-Key", ""}, nil},
		"a key, overruled":       {"POST", []string{"X-Idempotency-Key", "k1"}, notIdempotent},
		"a GET, marked as write": {"GET", nil, notIdempotent},
	} {
		t.Run(name, func(t *testing.T) {
			server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if n == 2 {
					resetConnection(w)
				}
			})
			require.Equal(t, 200, testutil.SendRequest(server.Base, testutil.NewGet(t, server.URL)).Code)

			result := testutil.SendRequest(retryhttp.New(server.Base, c.option), testutil.NewRequest(t.Context(), c.method, server.URL, strings.NewReader("pay"), c.header...))

			assert.Error(t, result.Err)
			assert.EqualValues(t, 2, server.RequestCount.Load())
		})
	}
}

func TestNetwork_UnsentWrite_IsRetried(t *testing.T) {
	newStreamedPost := func(url string) *http.Request {
		return testutil.NewRequest(t.Context(), "POST", url, testutil.NewReadOnceBody("pay"))
	}

	t.Run("a port that opens later", func(t *testing.T) {
		server := testutil.HTTP1.NewUnstartedServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
		address := server.Listener.Addr().String()
		require.NoError(t, server.Listener.Close())
		open := retryhttp.Observe(func(e retryhttp.Event) {
			if e.Number == 2 {
				var err error
				server.Listener, err = net.Listen("tcp", address)
				require.NoError(t, err)
				server.Start()
			}
		})
		assert.Equal(t, "pay", testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, open), newStreamedPost("http://"+address)).Text)
		assert.EqualValues(t, 1, server.RequestCount.Load())
	})
	closingAddress := startTCPServer(t, func(net.Conn) {})
	t.Run("an interrupted TLS handshake", func(t *testing.T) {
		attempts, _ := countAttempts(&http.Transport{}, newStreamedPost("https://"+closingAddress))
		assert.Equal(t, 6, attempts)
	})
	t.Run("a proxy that closes the connection", func(t *testing.T) {
		attempts, _ := countAttempts(&http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: closingAddress})}, newStreamedPost("https://api.test"))
		assert.Equal(t, 6, attempts)
	})
}

func TestNetwork_DialErrorAfterSend_IsNotEvidence(t *testing.T) {
	server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
		if n > 1 {
			resetConnection(w)
		}
	})
	var dials atomic.Int64
	server.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	require.Equal(t, 200, testutil.SendRequest(server.Base, testutil.NewGet(t, server.URL)).Code)

	// net/http resends a GET by itself when a reused connection dies.
	attempts, result := countAttempts(server.Base, testutil.NewGet(t, server.URL).WithContext(retryhttp.WithPolicy(t.Context(), retryhttp.Idempotent(false))))
	assert.ErrorContains(t, result.Err, "refused")
	assert.Equal(t, 1, attempts)
}

func TestNetwork_PermanentError_GetsOneAttempt(t *testing.T) {
	plain := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("X-Big", strings.Repeat("x", 1<<14))
	})
	h2 := testutil.HTTP2.StartServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	startTLS := func(config *tls.Config) (*testutil.Server, *tls.Config) {
		server := testutil.HTTP1.NewUnstartedServer(t, func(int64, http.ResponseWriter, *http.Request) {})
		server.TLS = config
		server.StartTLS()
		trustingBase, _ := server.Client().Transport.(*http.Transport)
		return server, trustingBase.TLSClientConfig.Clone()
	}
	secure, wrongName := startTLS(nil)
	wrongName.ServerName = "wrong.test"
	tls13Server, tls12Config := startTLS(&tls.Config{MinVersion: tls.VersionTLS13})
	tls12Config.MaxVersion = tls.VersionTLS12
	notFound := func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}
	}
	newModifiedRequest := func(url string, change func(*http.Request)) *http.Request {
		req := testutil.NewRequest(t.Context(), "PUT", url, strings.NewReader("hello"))
		change(req)
		return req
	}
	for name, c := range map[string]struct {
		base *http.Transport
		req  *http.Request
	}{
		"an untrusted certificate": {&http.Transport{}, testutil.NewGet(t, secure.URL)},
		"a wrong name":             {&http.Transport{TLSClientConfig: wrongName}, testutil.NewGet(t, secure.URL)},
		"a TLS alert":              {&http.Transport{TLSClientConfig: tls12Config}, testutil.NewGet(t, tls13Server.URL)},
		"HTTPS to an HTTP port":    {plain.Base, testutil.NewGet(t, strings.Replace(plain.URL, "http", "https", 1))},
		"an unknown host":          {&http.Transport{DialContext: notFound}, testutil.NewGet(t, testutil.MockURL)},
		"an invalid port":          {plain.Base, testutil.NewGet(t, "http://127.0.0.1:99999")},
		"an unknown scheme":        {plain.Base, testutil.NewGet(t, "gopher://127.0.0.1")},
		"no host":                  {plain.Base, testutil.NewGet(t, "http:///path")},
		"an invalid header":        {plain.Base, testutil.NewGet(t, plain.URL, "X-Bad", "a\nb")},
		"an upgrade over HTTP/2":   {h2.Base, testutil.NewGet(t, h2.URL, "Upgrade", "echo")},
		"oversized headers":        {&http.Transport{MaxResponseHeaderBytes: 1 << 10}, testutil.NewGet(t, plain.URL)},
		"an invalid method":        {plain.Base, newModifiedRequest(plain.URL, func(r *http.Request) { r.Method = "A B" })},
		"no URL":                   {plain.Base, newModifiedRequest(plain.URL, func(r *http.Request) { r.URL = nil })},
		"no header":                {plain.Base, newModifiedRequest(plain.URL, func(r *http.Request) { r.Header = nil })},
		"a control byte":           {plain.Base, newModifiedRequest(plain.URL, func(r *http.Request) { r.URL.RawQuery = "a\x00" })},
		"a body too short":         {plain.Base, newModifiedRequest(plain.URL, func(r *http.Request) { r.ContentLength = 9 })},
		"a body too long":          {h2.Base, newModifiedRequest(h2.URL, func(r *http.Request) { r.ContentLength = 2 })},
	} {
		t.Run(name, func(t *testing.T) {
			attempts, result := countAttempts(retryClosedConnection(c.base), c.req)
			require.Error(t, result.Err)
			assert.Equal(t, 1, attempts, result.Err)
			assert.NotContains(t, result.Err.Error(), "retryhttp", "the error is returned unwrapped")
		})
	}
}

func TestNetwork_HTTP2Error_RepeatsWriteOnlyIfUnprocessed(t *testing.T) {
	resetWith := func(code byte) func(net.Conn, uint32) bool {
		return func(conn net.Conn, stream uint32) bool {
			writeFrame(conn, frameReset, 0, stream, 0, 0, 0, code)
			return true
		}
	}
	goAway := func(lastStream, code byte) func(net.Conn, uint32) bool {
		return func(conn net.Conn, _ uint32) bool {
			writeFrame(conn, frameGoAway, 0, 0, 0, 0, 0, lastStream, 0, 0, 0, code)
			return lastStream == 0
		}
	}
	for name, c := range map[string]struct {
		failure func(net.Conn, uint32) bool
		resent  string
	}{
		"a refused stream":             {resetWith(7), "PUT POST"},
		"GOAWAY before the stream":     {goAway(0, 0), "PUT POST"},
		"GOAWAY with an error":         {goAway(0, 11), "PUT POST"},
		"GOAWAY after it, and a close": {goAway(1, 0), "PUT"},
		"an internal error":            {resetWith(2), "PUT"},
		"HTTP/1.1 required":            {resetWith(13), ""},
	} {
		for _, method := range []string{"PUT", "POST"} {
			t.Run(name+"/"+method, func(t *testing.T) {
				var arrivalCount atomic.Int64
				url := startFrameServer(t, func(conn net.Conn, stream uint32, body string) bool {
					assert.Equal(t, "hello", body)
					if arrivalCount.Add(1) == 1 {
						return c.failure(conn, stream)
					}
					const status200 = 0x88
					writeFrame(conn, frameHeaders, flagEndHeaders|flagEndStream, stream, status200)
					return true
				})
				_, result := countAttempts(&http.Transport{Protocols: testutil.HTTP2.ToProtocols()}, testutil.NewRequest(t.Context(), method, url, testutil.NewReadOnceBody("hello")))
				resent := strings.Contains(c.resent, method)
				assert.Equal(t, resent, result.Code == 200, result.Err)
				assert.Equal(t, resent, arrivalCount.Load() == 2)
			})
		}
	}
}

func TestNetwork_RejectionAfterRedirectBelow_IsNotEvidence(t *testing.T) {
	server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		if r.Method == "POST" {
			http.Redirect(w, r, "/receipt", http.StatusSeeOther)
		} else {
			w.WriteHeader(429)
		}
	})
	result := testutil.SendRequest(retryhttp.New(testutil.RoundTripFunc(testutil.NewClient(server.Base).Do), testutil.NoBackoff), testutil.NewRequest(t.Context(), "POST", server.URL, nil))
	assert.Equal(t, 429, result.Code)
	assert.EqualValues(t, 2, server.RequestCount.Load())
}

func TestNetwork_ErrorHoldingResponse_IsNotEvidence(t *testing.T) {
	newFailingBase := func(ctx func(*http.Request) context.Context, url string) *testutil.Script {
		return testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			resp, _ := testutil.RespondWithStatus(502)(testutil.NewRequest(ctx(req), "POST", url, nil))
			return nil, &testutil.ResponseError{Response: resp}
		})
	}
	same, own := (*http.Request).Context, func(*http.Request) context.Context { return context.Background() }
	for name, c := range map[string]struct {
		base  *testutil.Script
		sends int
	}{
		"to a token fetch":                   {newFailingBase(own, "http://auth.test/token"), 1},
		"to the write, at another path":      {newFailingBase(same, "http://api.test/v2/items"), 1},
		"to the write, with another context": {newFailingBase(own, testutil.MockURL+".json"), 1},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			testutil.SendRequest(retryhttp.New(retryhttp.New(c.base)), testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil))
			assert.Equal(t, c.sends, c.base.CountSends())
		})
	}
}
