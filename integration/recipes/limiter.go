package recipes

import (
	"net/http"

	"golang.org/x/time/rate"
)

// AddLimiter makes each attempt wait for the limiter.
func AddLimiter(next http.RoundTripper, limiter *rate.Limiter) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if err := limiter.Wait(req.Context()); err != nil {
			return rejectRequest(req, err)
		}
		return next.RoundTrip(req)
	})
}
