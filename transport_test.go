package retryhttp_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestWrap_ConfiguredClient_KeepsItsSettings(t *testing.T) {
	t.Parallel()
	server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		switch cookie, _ := r.Cookie("session"); {
		case n == 1:
			w.WriteHeader(429)
		case cookie == nil:
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "s"})
			http.Redirect(w, r, "/next", http.StatusTemporaryRedirect)
		default:
			http.Redirect(w, r, "/last", http.StatusFound)
		}
	})
	jar, _ := cookiejar.New(nil)
	base := &testutil.IdleCloser{RoundTripper: server.Base}
	original := &http.Client{Transport: base, Jar: jar, Timeout: testutil.HangTimeout, CheckRedirect: func(req *http.Request, _ []*http.Request) error {
		if req.URL.Path == "/last" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	client := retryhttp.Wrap(original, testutil.NoBackoff)

	assert.Equal(t, 302, testutil.CollectResult(client.Post(server.URL, "", strings.NewReader("x"))).Code)
	assert.Equal(t, testutil.HangTimeout, client.Timeout)
	assert.Same(t, base, original.Transport)
	assert.Zero(t, base.CloseCount)
	client.CloseIdleConnections()
	assert.Equal(t, 1, base.CloseCount)
	assert.IsType(t, &retryhttp.Transport{}, retryhttp.Wrap(nil).Transport)
}

func TestTransport_InReverseProxy_ReplaysTheBody(t *testing.T) {
	t.Parallel()
	backend := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if n == 1 {
			w.WriteHeader(502)
		}
		_, _ = w.Write(body)
	})
	target, _ := url.Parse(backend.URL)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: retryhttp.New(backend.Base, testutil.NoBackoff)}
	frontend := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) { proxy.ServeHTTP(w, r) })

	result := testutil.SendRequest(frontend.Base, testutil.NewRequest(t.Context(), "PUT", frontend.URL, testutil.NewReadOnceBody("hello")))
	assert.Equal(t, 200, result.Code)
	assert.Equal(t, "hello", result.Text)
}

func TestNew_NilBase_FollowsDefaultTransport(t *testing.T) {
	t.Run("keeps its connections between bursts", func(t *testing.T) {
		const burst = 64
		var arrived sync.WaitGroup
		var connCount atomic.Int64
		server := testutil.HTTP1.NewUnstartedServer(t, func(int64, http.ResponseWriter, *http.Request) { arrived.Done(); arrived.Wait() })
		server.Config.ConnState = testutil.CountNewConns(&connCount)
		server.Start()
		for range 6 {
			var calls sync.WaitGroup
			arrived.Add(burst)
			for range burst {
				calls.Go(func() {
					assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(nil), testutil.NewGet(t, server.URL)).Code)
				})
			}
			calls.Wait()
		}
		assert.Less(t, connCount.Load(), int64(3*burst), "only the first two bursts dial")
		pool, _ := retryhttp.New(nil).Unwrap().(*http.Transport)
		assert.Positive(t, pool.HTTP2.SendPingTimeout)
		retryhttp.New(nil).CloseIdleConnections()
	})
	t.Run("follows httpmock, activated after New", func(t *testing.T) {
		client := &http.Client{Transport: retryhttp.New(nil, testutil.NoBackoff)}
		httpmock.Activate(t)
		httpmock.RegisterResponder("GET", testutil.MockURL, httpmock.NewStringResponder(503, "").Then(httpmock.NewStringResponder(200, "ok")))
		first := testutil.CollectResult(client.Get(testutil.MockURL))
		assert.Equal(t, "ok", first.Text)

		httpmock.RegisterResponder("GET", testutil.MockURL, httpmock.NewStringResponder(200, "ok"))
		again := testutil.CollectResult(client.Do(testutil.NewRequest(first.Request.Context(), "GET", testutil.MockURL, nil)))
		require.NoError(t, again.Err)
		assert.Equal(t, "ok", again.Text, "a finished attempt's context is an ordinary one")
		assert.Equal(t, 1, retryhttp.AttemptNumber(again.Request.Context()))
	})
	t.Run("follows a replaced http.Transport", func(t *testing.T) {
		testutil.ReplaceDefaultTransport(t, &http.Transport{})
		assert.Same(t, http.DefaultTransport, retryhttp.New(nil).Unwrap())
	})
	for name, install := range map[string]func(http.RoundTripper) http.RoundTripper{
		"itself":           func(rt http.RoundTripper) http.RoundTripper { return rt },
		"below middleware": func(rt http.RoundTripper) http.RoundTripper { return testutil.RoundTripFunc(rt.RoundTrip) },
	} {
		t.Run("can be the default transport "+name, func(t *testing.T) {
			server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) })
			testutil.ReplaceDefaultTransport(t, install(retryhttp.New(nil, testutil.NoBackoff)))
			assert.Equal(t, 503, testutil.CollectResult(http.Get(server.URL)).Code)
			assert.EqualValues(t, 6, server.RequestCount.Load())
		})
	}
}

// A forwardingTransport is middleware above a Transport with a nil base.
type forwardingTransport struct {
	*retryhttp.Transport
	callCount int
}

func (f *forwardingTransport) CloseIdleConnections() {
	if f.callCount++; f.callCount < 100 {
		f.Transport.CloseIdleConnections()
	}
}

func TestCloseIdleConnections_DefaultTransportCycle_Terminates(t *testing.T) {
	defer func(original http.RoundTripper) { http.DefaultTransport = original }(http.DefaultTransport)
	middleware := &forwardingTransport{Transport: retryhttp.New(nil)}
	http.DefaultTransport = middleware
	new(http.Client).CloseIdleConnections()
	assert.Equal(t, 2, middleware.callCount)
}

func TestTransport_ZeroValue_WorksAsNewWithNilBase(t *testing.T) {
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", testutil.MockURL, httpmock.NewStringResponder(200, "whole").HeaderSet(testutil.NewHeader("ETag", `"v1"`)))
	mock := http.DefaultTransport
	for _, observer := range []retryhttp.Option{nil, new(testutil.EventRecorder).AsOption()} {
		testutil.ReplaceDefaultTransport(t, retryhttptest.InjectFaults(mock, retryhttptest.ReturnStatus(503), retryhttptest.CutBody(2)))
		ctx := retryhttptest.SkipWaits(t.Context())
		if observer != nil {
			ctx = retryhttp.WithPolicy(ctx, observer)
		}
		result := testutil.SendRequest(new(retryhttp.Transport), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
		require.NoError(t, errors.Join(result.Err, result.ReadErr))
		assert.Equal(t, "whole", result.Text)
	}
}

func TestRoundTrip_SuccessfulGet_AllocatesAtMostOnce(t *testing.T) {
	const date = "Sun, 06 Nov 1994 08:49:37 GMT"
	for name, header := range map[string]http.Header{
		"no validator":    nil,
		"a weak ETag":     testutil.NewHeader("ETag", `W/"1"`),
		"a strong ETag":   testutil.NewHeader("ETag", `"1"`),
		"a recent change": testutil.NewHeader("Last-Modified", date, "Date", date),
	} {
		body := testutil.NewReadOnceBody("")
		resp := &http.Response{StatusCode: 200, Header: header, ContentLength: 5}
		transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == "failing.test" {
				return nil, io.EOF
			}
			resp.Body = body
			return resp, nil
		}), testutil.NoBackoff, retryhttp.RetryIf(retryhttp.Transient))
		// The state of another host must not add to the cost.
		require.Error(t, testutil.SendRequest(transport, testutil.NewGet(t, "http://failing.test")).Err)

		req := testutil.NewGet(t, testutil.MockURL)
		assert.LessOrEqual(t, testing.AllocsPerRun(200, func() { _, _ = transport.RoundTrip(req) }), 1.0, name)
	}
}
