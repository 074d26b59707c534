package recipes_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

var fixedToken = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "fake"})

// newFixedLimiter is a limiter that does not refill during a test.
func newFixedLimiter(n int) *rate.Limiter { return rate.NewLimiter(rate.Every(24*time.Hour), n) }

func opensAfter(failures uint32) gobreaker.Settings {
	return gobreaker.Settings{
		Timeout:     time.Hour,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failures },
	}
}

type closeCounter struct {
	io.Reader
	closes atomic.Int32
}

func (c *closeCounter) Close() error {
	c.closes.Add(1)
	return nil
}

func TestEveryMiddlewareSeesEveryAttempt(t *testing.T) {
	s := serve(t, drop, reply(500, ""), reply(503, ""), reply(200, ""))
	limiter := newFixedLimiter(10)
	var failures uint32
	breaker := gobreaker.Settings{ReadyToTrip: func(c gobreaker.Counts) bool { failures = c.TotalFailures; return false }}

	status, _, err := send(newFastContext(t), recipes.NewClientWithMiddleware(fixedToken, limiter, breaker), "GET", s.URL, nil)

	require.NoError(t, err)
	assert.Equal(t, 200, status)
	assert.Equal(t, times(4, "Bearer fake"), s.headers("Authorization"))
	assert.InDelta(t, 10-4, limiter.Tokens(), 0.1)
	assert.EqualValues(t, 3, failures)
}

func TestLimiterPacesRetries(t *testing.T) {
	const gap = 50 * time.Millisecond
	s := serve(t, reply(500, ""))
	startTime := time.Now()
	client := recipes.NewClientWithMiddleware(fixedToken, rate.NewLimiter(rate.Every(gap), 1), opensAfter(100))

	_, _, err := send(newFastContext(t), client, "GET", s.URL, nil)

	require.NoError(t, err)
	assert.Equal(t, defaultAttempts, s.count())
	assert.GreaterOrEqual(t, time.Since(startTime), (defaultAttempts-1)*gap)
}

func TestLimiterThatCannotMeetTheDeadlineEndsTheCall(t *testing.T) {
	s := serve(t, reply(200, ""))
	client := recipes.NewClientWithMiddleware(fixedToken, newFixedLimiter(1), opensAfter(1))
	_, _, err := send(newFastContext(t), client, "GET", s.URL, nil)
	require.NoError(t, err)

	// The second round shows that the refusal did not open the breaker.
	for range 2 {
		var log events
		_, _, err = send(newFastContext(t, log.option()), client, "GET", s.URL, nil)
		require.ErrorContains(t, err, "would exceed context deadline")
		assert.Equal(t, retryhttp.EventStop, log.only(t).Kind)
	}
	assert.Equal(t, 1, s.count())
}

func TestOpenBreakerFailsACallAtOnce(t *testing.T) {
	s := serve(t, reply(500, ""))
	limiter := newFixedLimiter(10)
	client := recipes.NewClientWithMiddleware(fixedToken, limiter, opensAfter(3))

	_, _, err := send(newFastContext(t), client, "GET", s.URL, nil)
	require.ErrorIs(t, err, gobreaker.ErrOpenState, "it opens during this call")

	var log events
	body := &closeCounter{Reader: strings.NewReader("order")}
	_, _, err = send(newFastContext(t, log.option()), client, "PUT", s.URL, body)

	require.ErrorIs(t, err, gobreaker.ErrOpenState)
	assert.Equal(t, retryhttp.EventStop, log.only(t).Kind)
	assert.EqualValues(t, 1, body.closes.Load())
	assert.Equal(t, 3, s.count())
	assert.InDelta(t, 10-3, limiter.Tokens(), 0.1)
}

func TestBreakerCountsAnAttemptTimeout(t *testing.T) {
	s := serve(t, hang)
	client := recipes.NewClientWithMiddleware(fixedToken, newFixedLimiter(10), opensAfter(2))

	_, _, err := send(newFastContext(t, retryhttp.AttemptTimeout(50*time.Millisecond)), client, "GET", s.URL, nil)

	assert.ErrorIs(t, err, gobreaker.ErrOpenState)
}

func TestBreakerIgnoresACallerWhoLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(newFastContext(t))
	defer leave()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { leave(); hang(w, r) }, reply(200, ""))
	client := recipes.NewClientWithMiddleware(fixedToken, newFixedLimiter(10), opensAfter(1))
	_, _, err := send(ctx, client, "GET", s.URL, nil)
	require.ErrorIs(t, err, context.Canceled)

	status, _, err := send(newFastContext(t), client, "GET", s.URL, nil)

	require.NoError(t, err)
	assert.Equal(t, 200, status)
}
