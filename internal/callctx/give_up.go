package callctx

import (
	"context"
	"net/http"
	"sync/atomic"
)

// A GiveUp says that a Transport has stopped retrying, and returned a failed response.
type GiveUp struct {
	// Transport is the one that gave up, or nil if it was working for one above.
	Transport http.RoundTripper
	Retried   bool

	req *http.Request // the response's
}

// MarkResponse attaches giveUp to resp, which came from the attempt with the given
// number. It replaces resp.Request with a copy.
func MarkResponse(resp *http.Response, number int, giveUp GiveUp) {
	ctx := resp.Request.Context()
	parent := GetScope(ctx)
	scope := &Scope{Number: number, WriteLog: parent.WriteLog, attempt: parent.attempt, giveUp: &giveUp}
	giveUp.req = resp.Request.WithContext(context.WithValue(ctx, scopeKey{}, scope))
	resp.Request = giveUp.req
}

// FindGiveUp returns what MarkResponse attached to resp, or nil. It ignores a value
// that a later request inherited by reusing the context. Resp may be nil.
func FindGiveUp(resp *http.Response) *GiveUp {
	if resp == nil || resp.Request == nil {
		return nil
	}
	giveUp := GetScope(resp.Request.Context()).giveUp
	if giveUp == nil || giveUp.req != resp.Request {
		return nil
	}
	return giveUp
}

type giveUpFlagKey struct{}

// WithGiveUpFlag returns the context for a server's handler, and the flag that
// SetGiveUpFlag sets for any call made with it. Nested handlers share one flag.
func WithGiveUpFlag(ctx context.Context) (context.Context, *atomic.Bool) {
	if flag, found := ctx.Value(giveUpFlagKey{}).(*atomic.Bool); found {
		return ctx, flag
	}
	flag := new(atomic.Bool)
	return context.WithValue(ctx, giveUpFlagKey{}, flag), flag
}

// SetGiveUpFlag tells the handler that ctx belongs to, if any, that its own callers
// would gain nothing by retrying.
func SetGiveUpFlag(ctx context.Context) {
	if flag, found := ctx.Value(giveUpFlagKey{}).(*atomic.Bool); found {
		flag.Store(true)
	}
}
