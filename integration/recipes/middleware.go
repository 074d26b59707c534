package recipes

import (
	"net/http"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/retryhttp/retryhttp"
)

// NewClientWithMiddleware builds a client from the network up.
func NewClientWithMiddleware(tokens oauth2.TokenSource, limiter *rate.Limiter, breaker gobreaker.Settings) *http.Client {
	transport := retryhttp.New(nil).Unwrap() // the pool that a nil base stands for
	transport = &oauth2.Transport{Base: transport, Source: markFailures{tokens}}
	transport = AddLimiter(transport, limiter)
	transport = AddBreaker(transport, breaker)
	return &http.Client{Transport: retryhttp.New(transport, retryhttp.NotApplied(isTokenError))}
}
