package attempt

import (
	"context"
	"net"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
)

// A trace is what the httptrace hooks have reported about an attempt. A base that is
// not built on net/http, or that replaces the context, reports nothing.
//
// The counts exceed one when net/http resends the request, or when middleware below
// makes a request of its own with the same context.
type trace struct {
	takeEvicted    func(net.Conn) bool // may be nil; see Attempt.Prepare
	resendDetector *resendDetector     // may be nil
	// resendsOnlyUnprocessed is set if the base resends this request only after a send
	// that the server did not process.
	resendsOnlyUnprocessed bool

	mu               sync.Mutex
	hostPort         string   // from the latest GetConn
	conn             net.Conn // from the latest GotConn
	connCount        int32    // calls of GotConn
	headerWriteCount int32    // calls of WroteHeaders
	awaitingConn     bool     // the latest of these events was GetConn
}

func (t *trace) attachHooks(ctx context.Context) context.Context {
	hooks := &httptrace.ClientTrace{GetConn: t.recordGetConn, GotConn: t.recordGotConn, WroteHeaders: t.recordWroteHeaders}
	t.resendDetector.addHooks(hooks)
	return httptrace.WithClientTrace(ctx, hooks)
}

func (t *trace) recordGetConn(hostPort string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hostPort = hostPort
	t.awaitingConn = true
}

func (t *trace) recordGotConn(info httptrace.GotConnInfo) {
	if t.takeEvicted != nil {
		evicted := t.takeEvicted(info.Conn)
		if evicted {
			// The failed write makes net/http close the connection and pick another. Closing it here
			// would race with its reader, whose error net/http does not resend a POST after.
			_ = info.Conn.SetWriteDeadline(time.Unix(1, 0))
			return
		}
	}
	t.resendDetector.checkNewSend(info.Conn)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conn = info.Conn
	t.connCount++
	t.awaitingConn = false
}

func (t *trace) recordWroteHeaders() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.headerWriteCount++
	t.awaitingConn = false
}

// getSendCountLocked returns how many sends may have reached a server. Neither hook
// is enough alone: a protocol installed through TLSNextProto may omit GotConn, and
// WroteHeaders can run after a canceled RoundTrip has returned.
func (t *trace) getSendCountLocked() int32 { return max(t.connCount, t.headerWriteCount) }

// WasNeverSent reports whether there is evidence that the traced request, which failed
// with err, did not reach the server's handler.
func (a *Attempt) WasNeverSent(err error) bool {
	t := &a.trace
	t.mu.Lock()
	defer t.mu.Unlock()
	sendCount := t.getSendCountLocked()
	switch {
	case sendCount == 0 && t.awaitingConn:
		return true
	case sendCount == 0 && classify.IsConnectFailure(err):
		// An untraced http.Client may have failed to connect after a redirect.
		return !classify.HasError[*url.Error](err)
	case t.resendsOnlyUnprocessed:
		// Only the last send can have been processed, and err is about that one.
		return classify.IsUnprocessed(err) || t.awaitingConn && classify.IsConnectFailure(err)
	default:
		// After a resend, err shows nothing about the earlier send.
		return sendCount <= 1 && classify.IsUnprocessed(err)
	}
}

// WasResent reports whether a traced attempt made more than one send.
func (a *Attempt) WasResent() bool {
	a.trace.mu.Lock()
	defer a.trace.mu.Unlock()
	return a.trace.getSendCountLocked() > 1
}

// GetConn returns the connection that a traced attempt used last, or nil if it is not
// known, and the host and port that were requested for it.
func (a *Attempt) GetConn() (conn net.Conn, hostPort string) {
	a.trace.mu.Lock()
	defer a.trace.mu.Unlock()
	return a.trace.conn, a.trace.hostPort
}
