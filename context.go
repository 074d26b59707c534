package retryhttp

import (
	"context"
	"net/http"
	"slices"

	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/defaulttransport"
)

type policyKey struct{}

// WithPolicy returns a context whose requests follow opts. It changes only what
// opts name, on top of the transport's options and of any earlier WithPolicy. [Do]
// does not read it.
//
// The options apply to every request that you make with the context, so give one with
// Idempotent(true) to a single request. If middleware below the transport reuses the
// context for a request of its own, such as for a token, that request is judged by its
// method and key as usual.
func WithPolicy(ctx context.Context, opts ...Option) context.Context {
	return context.WithValue(ctx, policyKey{}, getContextOptions(ctx).appendItem(slices.Clone(opts)))
}

// getContextOptions returns the options of each WithPolicy in ctx.
func getContextOptions(ctx context.Context) *list[[]Option] {
	options, _ := ctx.Value(policyKey{}).(*list[[]Option])
	return options
}

// AttemptNumber returns the number of the attempt that ctx belongs to, counted
// from 1. Call it in middleware below the transport, in a function given to [Do],
// or on resp.Request.Context(). For any other context it returns 1.
func AttemptNumber(ctx context.Context) int { return max(callctx.GetScope(ctx).Number, 1) }

// resolvePolicy returns the policy of a call, and notes in n what it took from the context.
// The transport's When rules come first, then the context's options, and last any When among those.
func (t *Transport) resolvePolicy(req *http.Request, n *nesting) *policy {
	options := getContextOptions(req.Context())
	if options == nil && t.getPolicy().whenRules == nil {
		return t.getPolicy()
	}
	p := new(*t.getPolicy())
	p.applyWhenRules(req)
	inheritedDepth := 0
	if parent := n.parentAttempt; parent != nil && !parent.CoversRequest(req) {
		// Middleware is sending its own request with another's context. It gets that
		// request's options, but not its Idempotent(true).
		inheritedDepth = parent.PolicyDepth
		idempotentBefore := p.idempotent
		options.getPrefix(inheritedDepth).visitOldestFirst(0, p.applyOptions)
		p.applyWhenRules(req)
		if p.idempotent == declaredIdempotent {
			p.idempotent = idempotentBefore
		}
	}
	options.visitOldestFirst(inheritedDepth, p.applyOptions)
	p.applyWhenRules(req)

	n.policyDepth = options.countItems()
	// Only middleware could reuse the attempt's context.
	if _, isPlainTransport := defaulttransport.Unwrap(n.base).(*http.Transport); !isPlainTransport {
		n.needsOwnContext = n.needsOwnContext || n.isIdempotentByContext(p)
	}
	return p
}
