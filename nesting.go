package retryhttp

import (
	"errors"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/callctx"
)

// A nesting is where a call stands among stacked Transports and Do, which find each
// other through the context values of package callctx.
type nesting struct {
	base          http.RoundTripper
	scope         *callctx.Scope   // of the caller's context
	parentAttempt *callctx.Attempt // of the Transport above that this call is part of, or nil
	policyDepth   int              // how many times WithPolicy was applied to the caller's context
	// parentRetryCount is above zero if parentAttempt is a retry. This call then makes a
	// single attempt, so that the two do not multiply.
	parentRetryCount int

	needsOwnContext bool // even the first attempt must carry a callctx.Attempt
	insideDefault   bool // the call is inside a replaced http.DefaultTransport; see resolveBase
}

func (t *Transport) findNesting(req *http.Request) nesting {
	scope := callctx.GetScope(req.Context())
	parent, isDirect := scope.GetParentAttempt()
	n := nesting{scope: scope, parentAttempt: parent}
	if isDirect {
		n.parentRetryCount = scope.Number - 1
	}
	parentInsideDefault := parent != nil && parent.InsideDefault
	base, isReplacement := t.resolveBase(parentInsideDefault)
	n.base = base
	n.insideDefault = parentInsideDefault || isReplacement
	n.needsOwnContext = scope.Number > 1 || isReplacement
	return n
}

func (n *nesting) isInsideRetry() bool { return n.parentRetryCount > 0 }

// inheritsPermit reports whether middleware below t is calling back into it. Such a call
// must not wait for a permit that its own parent holds.
func (n *nesting) inheritsPermit(t *Transport) bool {
	return n.parentAttempt != nil && n.parentAttempt.PermitHolder == t
}

// isIdempotentByContext reports whether an Idempotent(true) in p may have come from the context.
func (n *nesting) isIdempotentByContext(p *policy) bool {
	return n.policyDepth > 0 && p.idempotent == declaredIdempotent
}

// reportFailedWrite tells the Transport above, which thinks its own request safe to repeat,
// that a retry would repeat this call's write.
func (n *nesting) reportFailedWrite() {
	if n.parentAttempt != nil && n.parentAttempt.Idempotent {
		n.parentAttempt.NestedWriteFailed.Store(true)
	}
}

// findNestedGiveUp reports whether a Transport has given up on the failure of a, and whether
// it had retried first. Asker is the Transport that asks, or nil for Do.
//
// A Transport ignores its own give-up. It can find one because some mocks return the same
// response value to every call.
func findNestedGiveUp(a Attempt, asker *Transport) (gaveUp, retried bool) {
	gaveUp, retried = errors.Is(a.Err, errGivenUp), errors.Is(a.Err, errRetried)
	if giveUp := callctx.FindGiveUp(a.findResponse()); giveUp != nil && (asker == nil || giveUp.Transport != asker) {
		return true, retried || giveUp.Retried
	}
	return gaveUp, retried
}
