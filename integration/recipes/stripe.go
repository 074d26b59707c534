package recipes

import (
	"net/http"
	"time"

	"github.com/stripe/stripe-go/v87"

	"github.com/retryhttp/retryhttp"
)

// Stripe returns a client that retries under the SDK's idempotency keys.
func Stripe(key string, config stripe.BackendConfig) *stripe.Client {
	config.HTTPClient = retryhttp.Wrap(&http.Client{Timeout: 80 * time.Second}) // the SDK's own timeout
	config.MaxNetworkRetries = stripe.Int64(0)
	return stripe.NewClient(key, stripe.WithBackends(stripe.NewBackendsWithConfig(&config)))
}
