// Package defaulttransport owns the transport that a nil base stands for. It behaves as
// http.DefaultTransport does, and adds HTTP/2 health pings, an overflow pool for bursts,
// and a preference for addresses that have not failed recently.
//
// The pools follow the core-and-overflow design of database connection pools. The core
// pool keeps as many idle connections as net/http does. Requests beyond that number use
// the overflow pool, whose idle connections close quickly. One large pool would be
// simpler, but its idle connections fill a server's connection limit, and each one that
// a firewall drops fails a write.
package defaulttransport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// Original is http.DefaultTransport as it was when this package was initialized. It is
// nil if an earlier package had replaced it with another type.
var Original, _ = http.DefaultTransport.(*http.Transport)

// GetShared returns the one Transport of the process. It is created on first use, so
// that it has the settings that the program gave Original at startup.
var GetShared = sync.OnceValue(func() *Transport {
	if Original == nil {
		return New(newFallbackTransport())
	}
	return New(Original)
})

// newFallbackTransport returns the documented settings of http.DefaultTransport.
func newFallbackTransport() *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2:     true,
		MaxIdleConns:          100,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
	}
}

// A Transport is an [http.RoundTripper] that sends each request through a clone of
// an original transport, or through the original where a clone would behave differently.
type Transport struct {
	original         *http.Transport
	originalSettings settings        // when the pools were cloned
	core             *http.Transport // nil if original cannot be cloned
	coreSettings     settings        // Unwrap exposes core, so the program can change it too
	overflow         *http.Transport // nil if the program has sized the pool itself

	hostLoads       hostLoadTable
	failedAddresses addressTable
}

// New returns a Transport with the settings of original.
func New(original *http.Transport) *Transport {
	t := &Transport{original: original}
	core := clonePool(original, &t.failedAddresses)
	t.originalSettings = readSettings(original) // after the first Clone, which fills in defaults
	if offersUnsupportedHTTP2(core) {
		return t
	}
	t.core = core
	t.coreSettings = readSettings(core)
	if hasDefaultPoolSize(original) {
		t.overflow = clonePool(original, &t.failedAddresses)
		configureOverflow(t.overflow)
	}
	return t
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if requiresOriginal(req) || !t.isCloneCurrent() {
		return t.original.RoundTrip(req)
	}
	load := t.hostLoads.getLoad(req.URL)
	if t.overflow != nil && load.shouldOverflow() && readSettings(t.core) == t.coreSettings {
		return t.sendThroughPool(withOverflowTrace(req.Context(), t.overflow, load), t.overflow, req, load)
	}
	load.addCoreRequests(1)
	defer load.addCoreRequests(-1)
	return t.sendThroughPool(req.Context(), t.core, req, load)
}

// sendThroughPool sends req with ctx, and records what the result shows about the host.
func (t *Transport) sendThroughPool(ctx context.Context, pool *http.Transport, req *http.Request, load hostLoad) (*http.Response, error) {
	ctx, dial := withDialRecord(ctx)
	resp, err := pool.RoundTrip(req.WithContext(ctx))
	if err != nil {
		// An address can accept the connection and then close it or stall the TLS
		// handshake. A timeout counts as such a failure, and a cancellation does not.
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			err = t.failedAddresses.recordDialFailure(dial, err)
		}
		return nil, err
	}
	load.recordProtocol(resp.ProtoMajor)
	resp.Request = req
	return resp, nil
}

// isCloneCurrent reports whether the pools still have the original's settings. While
// they do not, as after a late assignment to Proxy, the original serves every request.
func (t *Transport) isCloneCurrent() bool {
	return t.core != nil && readSettings(t.original) == t.originalSettings
}

// requiresOriginal reports whether a clone could fail req. A clone lacks the protocols
// of RegisterProtocol, and a gRPC server closes a connection that sends health pings.
func requiresOriginal(req *http.Request) bool {
	isHTTP := req.URL != nil && (req.URL.Scheme == "http" || req.URL.Scheme == "https")
	return !isHTTP || httpmsg.HasMediaType(req.Header, "application/grpc")
}

// CloseIdleConnections closes the idle connections of the pools and of the original.
func (t *Transport) CloseIdleConnections() {
	for _, pool := range []*http.Transport{t.original, t.core, t.overflow} {
		if pool != nil {
			pool.CloseIdleConnections()
		}
	}
}

// Unwrap returns the http.Transport that serves a single request if base is a
// [Transport], and otherwise base.
func Unwrap(base http.RoundTripper) http.RoundTripper {
	t, isDefault := base.(*Transport)
	switch {
	case !isDefault:
		return base
	case t.isCloneCurrent():
		return t.core
	default:
		return t.original
	}
}

// RecordFailure makes base, if it is a [Transport], prefer the other addresses of
// hostPort to the remote address of conn. It does nothing for a nil conn.
func RecordFailure(base http.RoundTripper, hostPort string, conn net.Conn) {
	t, isDefault := base.(*Transport)
	if isDefault && conn != nil {
		t.failedAddresses.recordFailure(hostPort, getRemoteIP(conn), time.Now())
	}
}
