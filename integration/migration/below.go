package migration

import (
	"net/http"

	"github.com/retryhttp/retryhttp"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// perAttempt returns a base that runs the whole of inner for each attempt.
func perAttempt(inner *http.Client) *http.Client {
	return &http.Client{
		Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := inner.Do(req.Clone(req.Context())) // a copy, as Do adds the jar's cookies to it
			if resp != nil && err != nil {
				return nil, retryhttp.Permanent(err) // a redirect was refused
			}
			return resp, err
		}),
		CheckRedirect: inner.CheckRedirect,
	}
}
