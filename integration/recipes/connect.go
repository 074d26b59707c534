package recipes

import (
	"context"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/retryhttp/retryhttp"
)

// Connect returns the client for a generated constructor. A unary method that
// declares an idempotency level is safe to repeat.
func Connect(base *http.Client, baseURL string, opts ...connecthttp.Option) *connect.Client {
	transport := connecthttp.NewTransport(retryhttp.Wrap(base), baseURL, opts...)
	return connect.NewClient(transport, func(next connect.ClientFunc) connect.ClientFunc {
		return func(ctx context.Context, spec connect.Spec) (connect.ClientStream, error) {
			if spec.StreamType == connect.StreamTypeUnary && spec.IdempotencyLevel != connect.IdempotencyUnknown {
				ctx = retryhttp.WithPolicy(ctx, retryhttp.Idempotent(true))
			}
			return next(ctx, spec)
		}
	})
}
