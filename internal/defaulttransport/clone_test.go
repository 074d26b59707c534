package defaulttransport

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/classify"
)

// startHTTP2Server starts a TLS server that responds with the request's protocol.
func startHTTP2Server(t *testing.T) (serverURL string, roots *x509.CertPool) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	roots = x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server.URL, roots
}

func TestClonePool_TLSConfigChangedInPlace_AppliesChange(t *testing.T) {
	t.Parallel()
	serverURL, roots := startHTTP2Server(t)
	original := new(http.Transport)
	pool := clonePool(original, new(addressTable))
	original.TLSClientConfig.RootCAs = roots
	assert.Equal(t, "HTTP/2.0", fetchBody(t, pool, serverURL, ""))
}

func TestClonePool_HTTP2DisabledAfterFirstUse_BehavesAsOriginal(t *testing.T) {
	t.Parallel()
	serverURL, roots := startHTTP2Server(t)
	original := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots}}
	expected := fetchBody(t, original, serverURL, "")
	original.Protocols = new(http.Protocols)
	original.Protocols.SetHTTP1(true)
	assert.Equal(t, expected, fetchBody(t, New(original), serverURL, ""))
}

func TestProxyError_UnknownReasonPhrase_KeepsStatusCode(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 403 Blocked by policy\r\n\r\n")
		_ = conn.Close()
	}))
	defer proxy.Close()
	transport := New(&http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})})

	_, err := transport.RoundTrip(&http.Request{URL: &url.URL{Scheme: "https", Host: "api.test"}, Header: http.Header{}})
	assert.EqualError(t, err, "Blocked by policy")
	assert.Equal(t, 403, classify.FindResponse(err).StatusCode)
}
