// Package callctx owns the context values through which stacked Transports, Do and
// WrapHandler tell each other what they are doing. With them, no two multiply their
// attempts or repeat each other's writes. Middleware in between passes them on unchanged.
package callctx

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

type scopeKey struct{}

// A Scope is the innermost attempt that a context belongs to: a Transport's, or a run
// of a function given to Do. The zero Scope means that there is none.
type Scope struct {
	Number   int       // of that attempt, counted from 1
	WriteLog *WriteLog // of the nearest Do, or nil

	attempt   *Attempt // the nearest Transport's, or nil
	isAttempt bool     // no Do has come between attempt and this scope
	giveUp    *GiveUp  // set only in the context of a response's Request
}

var emptyScope = new(Scope)

// GetScope returns the scope of ctx, which is never nil and must not be changed.
func GetScope(ctx context.Context) *Scope {
	if scope, found := ctx.Value(scopeKey{}).(*Scope); found {
		return scope
	}
	return emptyScope
}

// GetWriteLog returns the log of the nearest Do in ctx, or nil.
func GetWriteLog(ctx context.Context) *WriteLog { return GetScope(ctx).WriteLog }

// WithRun returns the context for the run of a function with the given number.
func WithRun(ctx context.Context, number int, log *WriteLog) context.Context {
	return context.WithValue(ctx, scopeKey{}, &Scope{Number: number, WriteLog: log, attempt: GetScope(ctx).attempt})
}

// An Attempt describes a request that a Transport is sending, for any Transport below it.
type Attempt struct {
	Request *http.Request
	// PolicyDepth is how many WithPolicy calls the caller's context had.
	PolicyDepth int
	// Idempotent says that those include an Idempotent(true), which covers Request.
	Idempotent bool
	// InsideDefault says that Request is inside a replaced http.DefaultTransport.
	InsideDefault bool
	// PermitHolder is the Transport whose limiters count this attempt, or an enclosing
	// one, as in flight. A nested call on that Transport inherits the permit.
	PermitHolder http.RoundTripper
	// InFlight is true while the base has Request. Afterwards the context lives on in
	// resp.Request, and says nothing about other requests that reuse it.
	InFlight atomic.Bool
	// NestedWriteFailed is set by a Transport below when it gives up on a write that may
	// have been applied, and that Idempotent does not cover.
	NestedWriteFailed atomic.Bool

	scope Scope
}

// WithAttempt returns the context for attempt, which has the given number.
func WithAttempt(ctx context.Context, number int, attempt *Attempt) context.Context {
	attempt.scope = Scope{Number: number, WriteLog: GetWriteLog(ctx), attempt: attempt, isAttempt: true}
	return context.WithValue(ctx, scopeKey{}, &attempt.scope)
}

// GetParentAttempt returns the attempt that is in flight with this scope, or nil.
// IsDirect is false if a Do has come between the two.
func (s *Scope) GetParentAttempt() (parent *Attempt, isDirect bool) {
	if s.attempt == nil || !s.attempt.InFlight.Load() {
		return nil, false
	}
	return s.attempt, s.isAttempt
}

// CoversRequest reports whether req is the request that was declared safe to repeat.
func (a *Attempt) CoversRequest(req *http.Request) bool {
	return a.Idempotent && req.Method == a.Request.Method && req.URL != nil && httpmsg.HasSameURL(req, a.Request)
}
