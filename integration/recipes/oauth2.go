package recipes

import (
	"context"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/retryhttp/retryhttp"
)

// OAuth2 returns a client whose every attempt carries a current token.
func OAuth2(ctx context.Context, tokens oauth2.TokenSource) *http.Client {
	return retryhttp.Wrap(oauth2.NewClient(ctx, markFailures{tokens}), retryhttp.NotApplied(isTokenError))
}

type markFailures struct{ oauth2.TokenSource }

func (m markFailures) Token() (*oauth2.Token, error) {
	token, err := m.TokenSource.Token()
	if err != nil {
		return nil, noTokenError{err}
	}
	return token, nil
}
