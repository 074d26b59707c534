package http3_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

// startServer starts an HTTP/3 server on loopback, and returns its URL and a base that trusts it.
func startServer(t *testing.T, handler http.HandlerFunc) (string, *http3.Transport) {
	certificateSource := httptest.NewTLSServer(nil)
	certificateSource.Close()
	roots := x509.NewCertPool()
	roots.AddCert(certificateSource.Certificate())
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &http3.Server{Handler: handler, TLSConfig: &tls.Config{Certificates: certificateSource.TLS.Certificates}}
	go func() { _ = server.Serve(conn) }()
	base := &http3.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	t.Cleanup(func() {
		_ = base.Close()
		_ = server.Close()
		_ = conn.Close()
	})
	return "https://" + conn.LocalAddr().String(), base
}

type countingTransport struct {
	base         http.RoundTripper
	attemptCount int
}

func (c *countingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	c.attemptCount++
	return c.base.RoundTrip(req)
}

func countAttempts(base http.RoundTripper, req *http.Request) (int, error) {
	counter := &countingTransport{base: base}
	resp, err := retryhttp.New(counter, retryhttp.Backoff(backoff.None())).RoundTrip(req)
	if err == nil {
		_ = resp.Body.Close()
	}
	return counter.attemptCount, err
}

func TestHTTP3_StreamReset_RepeatsWriteOnlyIfRejected(t *testing.T) {
	for code, expectedCount := range map[http3.ErrCode]int{http3.ErrCodeRequestRejected: 2, http3.ErrCodeInternalError: 1} {
		var requestCount atomic.Int64
		serverURL, base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if requestCount.Add(1) == 1 {
				w.(http3.HTTPStreamer).HTTPStream().CancelWrite(quic.StreamErrorCode(code))
			}
		})
		req, _ := http.NewRequestWithContext(t.Context(), "POST", serverURL, io.MultiReader(strings.NewReader("pay")))
		_, err := countAttempts(base, req)
		assert.EqualValues(t, expectedCount, requestCount.Load(), err)
	}
}

func TestHTTP3_EarlyDataMethod_IsRetried(t *testing.T) {
	serverURL, base := startServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500) })
	for _, method := range []string{http3.MethodGet0RTT, http3.MethodHead0RTT} {
		req, _ := http.NewRequestWithContext(t.Context(), method, serverURL, nil)
		attemptCount, err := countAttempts(base, req)
		require.NoError(t, err)
		assert.Equal(t, 6, attemptCount)
	}
}

func TestHTTP3_InvalidRequest_GetsOneAttempt(t *testing.T) {
	serverURL, base := startServer(t, func(http.ResponseWriter, *http.Request) {})
	for name, invalidate := range map[string]func(*http.Request){
		"method":       func(r *http.Request) { r.Method = "A B" },
		"header name":  func(r *http.Request) { r.Header["A B"] = []string{"x"} },
		"header value": func(r *http.Request) { r.Header.Set("A", "\n") },
		"no header":    func(r *http.Request) { r.Header = nil },
		"no URL":       func(r *http.Request) { r.URL = nil },
		"no host":      func(r *http.Request) { r.URL.Host = "" },
		"scheme":       func(r *http.Request) { r.URL.Scheme = "http" },
	} {
		req, _ := http.NewRequestWithContext(t.Context(), "GET", serverURL, nil)
		invalidate(req)
		attemptCount, err := countAttempts(base, req)
		assert.Error(t, err, name)
		assert.Equal(t, 1, attemptCount, "%s: %v", name, err)
	}
}

func TestHTTP3_UntrustedCertificate_GetsOneAttempt(t *testing.T) {
	serverURL, base := startServer(t, func(http.ResponseWriter, *http.Request) {})
	base.TLSClientConfig.RootCAs = x509.NewCertPool()
	req, _ := http.NewRequestWithContext(t.Context(), "GET", serverURL, nil)
	attemptCount, err := countAttempts(base, req)
	assert.Error(t, err)
	assert.Equal(t, 1, attemptCount, err)
}
