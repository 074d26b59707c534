package defaulttransport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fetchBody sends a GET with contentType, and returns the response body.
func fetchBody(t *testing.T, transport http.RoundTripper, target, contentType string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), "GET", target, nil)
	require.NoError(t, err)
	req.Header.Set("Content-Type", contentType)
	resp, err := transport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return string(body)
}

func writeRemoteAddress(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, r.RemoteAddr)
}

func TestRoundTrip_RegisteredProtocol_UsesOriginal(t *testing.T) {
	t.Parallel()
	original := new(http.Transport)
	original.RegisterProtocol("file", http.NewFileTransportFS(fstest.MapFS{"a": {Data: []byte("content")}}))
	assert.Equal(t, "content", fetchBody(t, New(original), "file:///a", ""))
}

func TestRoundTrip_GRPC_UsesOriginalWithoutPings(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(writeRemoteAddress))
	defer server.Close()
	original := new(http.Transport)
	transport := New(original)
	defer transport.CloseIdleConnections()

	originalConn := fetchBody(t, original, server.URL, "")
	assert.Equal(t, originalConn, fetchBody(t, transport, server.URL, "application/grpc+proto"))
	assert.NotEqual(t, originalConn, fetchBody(t, transport, server.URL, "application/json"))
	assert.Zero(t, original.HTTP2.SendPingTimeout)
	assert.Equal(t, pingInterval, transport.core.HTTP2.SendPingTimeout)
}

func TestRoundTrip_Response_HoldsCallersRequest(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(writeRemoteAddress))
	defer server.Close()
	req, _ := http.NewRequestWithContext(t.Context(), "HEAD", server.URL, nil)
	resp, err := New(new(http.Transport)).RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.Same(t, req, resp.Request)
}

func TestRoundTrip_ErrorAfterDial_RecordsAddressUnlessCanceled(t *testing.T) {
	t.Parallel()
	for cause, expectedCount := range map[error]int{context.Canceled: 0, context.DeadlineExceeded: 1} {
		ctx, cancel := context.WithCancelCause(t.Context())
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			cancel(cause)
			<-r.Context().Done()
		}))
		transport := New(&http.Transport{DialContext: new(net.Dialer).DialContext})
		req, _ := http.NewRequestWithContext(ctx, "GET", server.URL, nil)
		_, err := transport.RoundTrip(req)
		server.Close()

		require.ErrorIs(t, err, cause)
		assert.Len(t, transport.failedAddresses.getFailureTimes(req.URL.Host, startTime), expectedCount, cause)
	}
}

func TestCloseIdleConnections_EachPool_DialsAgain(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(writeRemoteAddress))
	defer server.Close()
	transport := New(new(http.Transport))
	for _, pool := range []*http.Transport{transport.original, transport.core, transport.overflow} {
		firstConn := fetchBody(t, pool, server.URL, "")
		transport.CloseIdleConnections()
		assert.NotEqual(t, firstConn, fetchBody(t, pool, server.URL, ""))
	}
}

func TestUnwrap_OriginalChanges_ReturnsCurrentTransport(t *testing.T) {
	t.Parallel()
	original := new(http.Transport)
	transport := New(original)
	assert.Same(t, original, Unwrap(original))
	assert.Same(t, transport.core, Unwrap(transport))
	original.Proxy = http.ProxyURL(&url.URL{Host: "proxy.test"})
	assert.Same(t, original, Unwrap(transport))
	original.Proxy = nil
	assert.Same(t, transport.core, Unwrap(transport))
}
