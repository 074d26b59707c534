package recipes_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

// token with a life under ten seconds has already expired, as oauth2 sees it.
func token(name string, seconds int) http.HandlerFunc {
	return reply(200, fmt.Sprintf(`{"access_token":%q,"expires_in":%d}`, name, seconds))
}

func tokensFrom(ctx context.Context, issuer *server) oauth2.TokenSource {
	config := clientcredentials.Config{ClientID: "fake", ClientSecret: "fake", TokenURL: issuer.URL, AuthStyle: oauth2.AuthStyleInHeader}
	return config.TokenSource(ctx)
}

func oauth2Client(t *testing.T, issuer *server) *http.Client {
	return recipes.OAuth2(t.Context(), tokensFrom(t.Context(), issuer))
}

func TestOAuth2EachAttemptHasACurrentToken(t *testing.T) {
	issuer := serve(t, token("first", 1), token("second", 1), token("lasting", 3600))
	api := serve(t, reply(429, ""), reply(429, ""), reply(429, ""), reply(200, ""))

	status, _, err := send(newFastContext(t), oauth2Client(t, issuer), "POST", api.URL, strings.NewReader("order"))

	require.NoError(t, err)
	assert.Equal(t, 200, status)
	assert.Equal(t, []string{"Bearer first", "Bearer second", "Bearer lasting", "Bearer lasting"}, api.headers("Authorization"))
	assert.Equal(t, times(4, "order"), api.bodies())
	assert.Equal(t, 3, issuer.count())
}

func TestOAuth2FailedTokenFetchIsJudgedByItsStatus(t *testing.T) {
	for _, tc := range []struct {
		status, fetches int
		code            string
	}{
		{401, 1, "invalid_client"},
		{400, 1, "invalid_grant"},
		{200, 1, "incorrect_client_credentials"},
		{503, defaultAttempts, "temporarily_unavailable"},
	} {
		t.Run(tc.code, func(t *testing.T) {
			issuer := serve(t, reply(tc.status, fmt.Sprintf(`{"error":%q}`, tc.code)))
			api := serve(t, reply(200, ""))

			_, _, err := send(newFastContext(t), oauth2Client(t, issuer), "GET", api.URL, nil)

			var typed *oauth2.RetrieveError
			require.ErrorAs(t, err, &typed)
			assert.Equal(t, tc.code, typed.ErrorCode)
			assert.Equal(t, tc.fetches, issuer.count())
			assert.Zero(t, api.count())
		})
	}
}

func TestOAuth2WriteOutlastsAFlakyIssuer(t *testing.T) {
	issuer := serve(t, drop, reply(502, ""), token("lasting", 3600))
	api := serve(t, reply(200, ""))

	status, _, err := send(newFastContext(t), oauth2Client(t, issuer), "POST", api.URL, strings.NewReader("order"))

	require.NoError(t, err)
	assert.Equal(t, 200, status)
	assert.Equal(t, 3, issuer.count())
	assert.Equal(t, []string{"order"}, api.bodies())
}

func TestOAuth2WriteThatWasSentIsNotRepeated(t *testing.T) {
	issuer, api := serve(t, reply(502, ""), token("lasting", 3600)), serve(t, drop, reply(200, ""))

	_, _, err := send(newFastContext(t), oauth2Client(t, issuer), "POST", api.URL, strings.NewReader("order"))

	require.Error(t, err)
	assert.Equal(t, 1, api.count())
}

func TestOAuth2WriteWaitsAsTheIssuerAsks(t *testing.T) {
	issuer := serve(t, reply(503, "", "Retry-After-Ms: 30"), token("lasting", 3600))
	api := serve(t, reply(200, ""))
	var seen events

	status, _, err := send(newFastContext(t, seen.option()), oauth2Client(t, issuer), "POST", api.URL+"/orders", strings.NewReader("order"))

	require.NoError(t, err)
	assert.Equal(t, 200, status)
	assert.Equal(t, retryhttp.ReasonHint, seen.only(t).Reason)
	assert.Equal(t, []string{"order"}, api.bodies())
}

func TestOAuth2RetryingTokenClientDoesNotMultiplyFetches(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{"a response": reply(503, ""), "an error": drop} {
		t.Run(name, func(t *testing.T) {
			issuer, api := serve(t, failure), serve(t, reply(200, ""))
			ctx := context.WithValue(newFastContext(t), oauth2.HTTPClient, retryhttp.Wrap(nil, retryhttp.Idempotent(true)))

			_, _, err := send(newFastContext(t), recipes.OAuth2(t.Context(), tokensFrom(ctx, issuer)), "GET", api.URL, nil)

			require.Error(t, err)
			assert.Equal(t, defaultAttempts, issuer.count())
		})
	}
}

func TestOAuth2TokenThatCannotBeRefreshedIsNotRetried(t *testing.T) {
	api := serve(t, reply(200, ""))
	expired := new(oauth2.Config).TokenSource(t.Context(), &oauth2.Token{})
	var seen events

	_, _, err := send(newFastContext(t, seen.option()), recipes.OAuth2(t.Context(), expired), "GET", api.URL, nil)

	require.Error(t, err)
	assert.Equal(t, retryhttp.ReasonNotTransient, seen.only(t).Reason)
}
