package recipes

import (
	"context"
	"net/http"

	"github.com/retryhttp/retryhttp"
)

// NewRefreshingClient returns a client that sends a bearer token to origin, such as
// "https://api.example.com". After a 401 it tries once more, with a new token.
func NewRefreshingClient(origin string, fetch func(context.Context) (string, error)) *http.Client {
	tokens := &tokenCache{fetch: fetch, lock: make(chan struct{}, 1)}
	transport, isUnauthorized := retryhttp.New(nil), retryhttp.Status(http.StatusUnauthorized)
	return &http.Client{Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Scheme+"://"+req.URL.Host != origin {
			return transport.RoundTrip(req) // a redirect must not take the token elsewhere
		}
		token, err := tokens.getToken(req.Context(), "")
		if err != nil {
			return rejectRequest(req, err)
		}
		refreshed := false
		authorized := req.Clone(retryhttp.WithPolicy(req.Context(),
			retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return retryhttp.Transient(a) || isUnauthorized(a) && !refreshed }),
			retryhttp.PrepareRetry(func(next *http.Request, previous retryhttp.Attempt) (err error) {
				if isUnauthorized(previous) {
					refreshed = true
					token, err = tokens.getToken(req.Context(), token)
				}
				next.Header.Set("Authorization", "Bearer "+token)
				return err
			}),
		))
		authorized.Header.Set("Authorization", "Bearer "+token)
		return transport.RoundTrip(authorized)
	})}
}

type tokenCache struct {
	fetch func(context.Context) (string, error)
	lock  chan struct{} // a mutex that a canceled call can stop waiting for
	token string
}

// getToken fetches a token only if the cache has none, or still has rejected.
func (c *tokenCache) getToken(ctx context.Context, rejected string) (token string, err error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if c.token == "" || c.token == rejected {
		c.token, err = retryhttp.DoValue(ctx, c.fetch, retryhttp.Idempotent(true))
	}
	return c.token, err
}
