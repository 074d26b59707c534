package recipes

import (
	"context"
	"errors"
	"net/http"

	"github.com/sony/gobreaker/v2"

	"github.com/retryhttp/retryhttp"
)

var errNotCounted = errors.New("says nothing about the server")

// AddBreaker counts each attempt in a circuit breaker, and fails calls while it is open.
func AddBreaker(next http.RoundTripper, settings gobreaker.Settings) http.RoundTripper {
	settings.IsExcluded = func(err error) bool { return err == errNotCounted }
	breaker := gobreaker.NewTwoStepCircuitBreaker[struct{}](settings)
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		done, err := breaker.Allow()
		if err != nil {
			return rejectRequest(req, err)
		}
		resp, err := next.RoundTrip(req)
		switch {
		case err == nil && resp.StatusCode >= 500:
			done(errors.New(resp.Status))
		case err == nil:
			done(nil)
		case context.Cause(req.Context()) == context.Canceled,
			!retryhttp.Transient(retryhttp.Attempt{Request: req, Err: err}):
			done(errNotCounted)
		default:
			done(err)
		}
		return resp, err
	})
}
