package defaulttransport

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// pingInterval is the silence after which an HTTP/2 connection is checked. Without
// pings, every retry reuses a connection that has stopped responding.
const pingInterval = 15 * time.Second

// clonePool returns an empty pool with the settings of original, which sends health
// pings and dials through failedAddresses.
func clonePool(original *http.Transport, failedAddresses *addressTable) *http.Transport {
	pool := original.Clone()
	// A clone has a TLSClientConfig, which would turn off the original's automatic HTTP/2.
	pool.ForceAttemptHTTP2 = pool.ForceAttemptHTTP2 || original.TLSNextProto["h2"] != nil
	if pool.HTTP2 == nil {
		pool.HTTP2 = &http.HTTP2Config{}
	}
	if pool.HTTP2.SendPingTimeout == 0 {
		pool.HTTP2.SendPingTimeout = pingInterval
	}
	if pool.OnProxyConnectResponse == nil {
		pool.OnProxyConnectResponse = checkProxyResponse
	}
	if pool.DialContext != nil {
		pool.DialContext = failedAddresses.wrapDialer(pool.DialContext)
	}
	// Sharing these two makes a later change inside them, such as to RootCAs, apply to
	// the pool. net/http writes to TLSClientConfig on first use, so that use comes first.
	pool.CloseIdleConnections()
	pool.TLSClientConfig = original.TLSClientConfig
	pool.ProxyConnectHeader = original.ProxyConnectHeader
	return pool
}

// offersUnsupportedHTTP2 reports whether pool would negotiate HTTP/2 and then not speak
// it. Clone returns such a pool if the program set Protocols after the original's first use.
func offersUnsupportedHTTP2(pool *http.Transport) bool {
	return pool.TLSClientConfig != nil && slices.Contains(pool.TLSClientConfig.NextProtos, "h2") && pool.TLSNextProto["h2"] == nil
}

// A proxyError is a proxy's error response to CONNECT. The name of its field lets the
// retry rule classify it by its status code, whatever its reason phrase.
type proxyError struct{ Response *http.Response }

// Error returns the reason phrase, as the error of net/http does.
func (e *proxyError) Error() string {
	_, reasonPhrase, _ := strings.Cut(e.Response.Status, " ")
	return reasonPhrase
}

func checkProxyResponse(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode < 400 {
		return nil
	}
	return &proxyError{&http.Response{Status: resp.Status, StatusCode: resp.StatusCode, Header: resp.Header, Body: http.NoBody}}
}
