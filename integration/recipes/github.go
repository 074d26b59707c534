package recipes

import (
	"bytes"
	"net/http"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/retryhttp/retryhttp"
)

// GitHub returns a client that keeps to its rate limits, and waits out those sent as 403.
func GitHub(opts ...github.ClientOptionsFunc) (*github.Client, error) {
	client := retryhttp.Wrap(nil,
		retryhttp.Pace(true),
		retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
			return retryhttp.Transient(a) || isQuotaSpent(a) || isSecondaryLimit(a)
		}),
		retryhttp.WaitFor(func(a retryhttp.Attempt) time.Duration {
			if isSecondaryLimit(a) && !isQuotaSpent(a) && a.Response.Header.Get("Retry-After") == "" {
				return time.Minute // no header says how long
			}
			return 0
		}),
	)
	ours := []github.ClientOptionsFunc{
		github.WithHTTPClient(client),
		github.WithDisableRateLimitCheck(), // it would fail the calls that Pace can hold
	}
	return github.NewClient(append(ours, opts...)...)
}

func isQuotaSpent(a retryhttp.Attempt) bool {
	return isRejected(a) && a.Response.Header.Get("X-RateLimit-Remaining") == "0"
}

func isSecondaryLimit(a retryhttp.Attempt) bool {
	return isRejected(a) && bytes.Contains(a.Peek(4096), []byte("secondary rate limit"))
}

func isRejected(a retryhttp.Attempt) bool {
	return a.Response != nil &&
		(a.Response.StatusCode == http.StatusForbidden || a.Response.StatusCode == http.StatusTooManyRequests)
}
