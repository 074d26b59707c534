package recipes

import (
	"errors"
	"net/http"

	"github.com/retryhttp/retryhttp"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// rejectRequest ends a call from middleware below the retries.
func rejectRequest(req *http.Request, err error) (*http.Response, error) {
	closeBody(req)
	return nil, retryhttp.Permanent(err)
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		req.Body.Close()
	}
}

// noTokenError is a failure to get a token, before anything was sent.
type noTokenError struct{ error }

func (e noTokenError) Unwrap() error { return e.error }

// isTokenError is a rule for NotApplied.
func isTokenError(a retryhttp.Attempt) bool { return errors.As(a.Err, new(noTokenError)) }
