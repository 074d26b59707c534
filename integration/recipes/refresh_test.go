package recipes_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/recipes"
)

// tokenIssuer gives out the tokens "1", "2" and so on.
type tokenIssuer struct{ issued atomic.Int32 }

func (m *tokenIssuer) fetch(context.Context) (string, error) { return fmt.Sprint(m.issued.Add(1)), nil }

func TestConcurrentCallsShareOneRefresh(t *testing.T) {
	const calls = 100
	var holdingOldToken, done sync.WaitGroup
	holdingOldToken.Add(calls)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer 1" {
			holdingOldToken.Done()
			holdingOldToken.Wait()
			w.WriteHeader(401)
			return
		}
		_, _ = io.Copy(w, r.Body)
	})
	var tokens tokenIssuer
	client := recipes.NewRefreshingClient(s.URL, tokens.fetch)

	for i := range calls {
		done.Go(func() {
			order := fmt.Sprint("order ", i)
			status, echo, err := send(newFastContext(t), client, "POST", s.URL, io.MultiReader(strings.NewReader(order)))
			assert.NoError(t, err)
			assert.Equal(t, 200, status)
			assert.Equal(t, order, echo)
		})
	}
	done.Wait()

	assert.EqualValues(t, 2, tokens.issued.Load())
	assert.Equal(t, 2*calls, s.count())
}

func TestACallRefreshesOnceWhereverThe401Falls(t *testing.T) {
	rejected, outage, ok := reply(401, ""), reply(500, ""), reply(200, "")
	for name, tc := range map[string]struct {
		replies []http.HandlerFunc
		status  int
		sent    []string
	}{
		"always rejected":  {[]http.HandlerFunc{rejected}, 401, []string{"Bearer 1", "Bearer 2"}},
		"after an outage":  {[]http.HandlerFunc{outage, rejected, ok}, 200, []string{"Bearer 1", "Bearer 1", "Bearer 2"}},
		"before an outage": {[]http.HandlerFunc{rejected, outage, ok}, 200, []string{"Bearer 1", "Bearer 2", "Bearer 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, tc.replies...)

			status, _, err := send(newFastContext(t), recipes.NewRefreshingClient(s.URL, new(tokenIssuer).fetch), "GET", s.URL, nil)

			require.NoError(t, err)
			assert.Equal(t, tc.status, status)
			assert.Equal(t, tc.sent, s.headers("Authorization"))
		})
	}
}

func TestAWriteOutlastsAFailedRefresh(t *testing.T) {
	issuer, api := serve(t, drop, reply(200, "fresh")), serve(t, reply(200, ""))
	client := recipes.NewRefreshingClient(api.URL, func(ctx context.Context) (string, error) {
		_, token, err := send(ctx, issuer.Client(), "POST", issuer.URL, nil)
		return token, err
	})

	status, _, err := send(newFastContext(t), client, "POST", api.URL, strings.NewReader("order"))

	require.NoError(t, err)
	assert.Equal(t, 200, status)
	assert.Equal(t, []string{"Bearer fresh"}, api.headers("Authorization"))
}

func TestACancelledCallDoesNotWaitForAnothersRefresh(t *testing.T) {
	s := serve(t, reply(200, ""))
	startTime, finish := make(chan struct{}), make(chan struct{})
	client := recipes.NewRefreshingClient(s.URL, func(context.Context) (string, error) { close(startTime); <-finish; return "slow", nil })
	var first sync.WaitGroup
	first.Go(func() {
		_, _, err := send(newFastContext(t), client, "GET", s.URL, nil)
		assert.NoError(t, err)
	})
	<-startTime
	ctx, cancel := context.WithTimeout(newFastContext(t), 20*time.Millisecond)
	defer cancel()

	_, _, err := send(ctx, client, "GET", s.URL, nil)

	assert.ErrorIs(t, err, context.DeadlineExceeded)
	close(finish)
	first.Wait()
}

func TestTheTokenDoesNotFollowARedirectElsewhere(t *testing.T) {
	elsewhere := serve(t, reply(200, ""))
	api := serve(t, reply(302, "", "Location: "+elsewhere.URL))

	_, _, err := send(newFastContext(t), recipes.NewRefreshingClient(api.URL, new(tokenIssuer).fetch), "GET", api.URL, nil)

	require.NoError(t, err)
	assert.Equal(t, []string{"Bearer 1"}, api.headers("Authorization"))
	assert.Equal(t, []string{""}, elsewhere.headers("Authorization"))
}
