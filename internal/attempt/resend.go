package attempt

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"

	"github.com/retryhttp/retryhttp/internal/defaulttransport"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// net/http resends a request inside one RoundTrip, if it has GetBody or has no body:
//
//   - Any request, if it was not processed: no byte was written, or HTTP/2 refused it
//     with REFUSED_STREAM or GOAWAY. That is safe, and is left alone.
//   - A request that looks idempotent, if a reused HTTP/1 connection breaks before the
//     response. That can apply a write twice: one with a blank idempotency key, or
//     one that the user has declared not idempotent.
//
// Such a write is sent without GetBody. If it has no body, a resendDetector watches it
// instead, because adding an empty body would change what the server receives.

var errResendBlocked = errors.New("retryhttp: the request got no response, and net/http was stopped from sending it again")

// looksIdempotent is net/http's own test, by which even a blank key counts. It adds
// QUERY, which RFC 10008 defines as idempotent.
func looksIdempotent(req *http.Request) bool {
	switch httpmsg.GetMethod(req) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY":
		return true
	}
	_, hasKey := req.Header["Idempotency-Key"]
	_, hasLegacyKey := req.Header["X-Idempotency-Key"]
	return hasKey || hasLegacyKey
}

// isStandardTransport reports whether base is net/http itself, with no middleware
// that could resend a request by other rules.
func isStandardTransport(base http.RoundTripper) bool {
	_, ok := defaulttransport.Unwrap(base).(*http.Transport)
	return ok
}

// A resendDetector cancels an attempt when net/http is about to resend a request that
// it has written over HTTP/1 and that got no response. Its methods accept a nil receiver.
type resendDetector struct {
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	disabled bool // the base has returned, so later events belong to other requests
	// awaitingResponse is set from the write of an HTTP/1 request to the first byte of its
	// response. A send after that byte is a new request by middleware below.
	awaitingResponse bool
	blockedConn      net.Conn // the connection of the resend, once one is detected
}

func (d *resendDetector) addHooks(hooks *httptrace.ClientTrace) {
	if d != nil {
		hooks.WroteHeaderField = d.recordHeaderField
		hooks.GotFirstResponseByte = d.recordResponse
	}
}

// checkNewSend runs when the base has got a connection, before it writes to it.
func (d *resendDetector) checkNewSend(conn net.Conn) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.awaitingResponse && !d.disabled {
		d.blockedConn = conn
		d.cancel(errResendBlocked)
	}
}

func (d *resendDetector) recordHeaderField(name string, _ []string) {
	if name != "Host" { // HTTP/2 writes ":authority"
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaitingResponse = true
	// HTTP/1 writes a request even after its context is canceled. The bytes are still
	// in a buffer, and no other request is using the connection.
	if d.blockedConn != nil {
		httpmsg.Close(d.blockedConn)
	}
}

func (d *resendDetector) recordResponse() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaitingResponse = false
}

func (d *resendDetector) disable() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.disabled = true
}
