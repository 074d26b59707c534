package otelretry_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/otelretry"
)

func TestBase_RetriesAndRedirects_SetResendCount(t *testing.T) {
	type script = []http.HandlerFunc
	for _, c := range []struct {
		name     string
		script   script
		expected []string
	}{
		{"first attempt", script{respondWithStatus(200)}, []string{""}},
		{"statuses", script{respondWithStatus(503), respondWithStatus(429), respondWithStatus(200)}, []string{"", "1", "2"}},
		{"errors", script{abortConnection, abortConnection, respondWithStatus(200)}, []string{"", "1", "2"}},
		{"giving up", script{respondWithStatus(503)}, []string{"", "1", "2"}},
		{"redirects", script{redirect, redirect, respondWithStatus(200)}, []string{"", "1", "2"}},
		{
			"retries around redirects",
			script{respondWithStatus(503), redirect, respondWithStatus(503), respondWithStatus(503), redirect, respondWithStatus(200)},
			[]string{"", "1", "2", "3", "4", "5"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			tel := newTelemetry(t)
			tel.get(t, tel.client(retryhttp.MaxAttempts(3)), startServer(t, c.script...))

			assert.Equal(t, c.expected, tel.listResendCounts())
			assert.Empty(t, tel.caller.Attributes())
			for _, span := range tel.spans.Ended() {
				assert.Equal(t, tel.caller.SpanContext(), span.Parent())
			}
		})
	}
}

func TestBase_FailedAttempt_SpanEndsBeforeTheWait(t *testing.T) {
	const wait = 100 * time.Millisecond
	tel := newTelemetry(t)
	tel.get(t, tel.client(retryhttp.Backoff(backoff.Constant(wait))), startServer(t, respondWithStatus(503), respondWithStatus(200)))

	spans, events := tel.spans.Ended(), tel.caller.Events()
	require.Len(t, spans, 2)
	require.Len(t, events, 1)
	assert.False(t, spans[0].EndTime().After(events[0].Time))
}

func TestBase_FilteredRequest_LeavesCallerSpanUnchanged(t *testing.T) {
	tel := newTelemetry(t)
	base := otelretry.Base(nil, otelhttp.WithFilter(func(*http.Request) bool { return false }))
	client := &http.Client{Transport: retryhttp.New(base, shortBackoff)}

	assert.Equal(t, 200, tel.get(t, client, startServer(t, respondWithStatus(503), respondWithStatus(200))))
	assert.Empty(t, tel.listResendCounts())
	assert.Empty(t, tel.caller.Attributes())
}

func TestObserve_OtelhttpAbove_OneSpanHasTheEvents(t *testing.T) {
	tel := newTelemetry(t)
	client := &http.Client{Transport: otelhttp.NewTransport(retryhttp.New(nil, shortBackoff, tel.observe))}
	tel.get(t, client, startServer(t, respondWithStatus(503), respondWithStatus(503), respondWithStatus(200)))

	require.Equal(t, []string{""}, tel.listResendCounts())
	assert.Len(t, tel.spans.Ended()[0].Events(), 2)
}

type pool struct {
	http.RoundTripper
	idleClosed bool
}

func (p *pool) CloseIdleConnections() { p.idleClosed = true }

func TestBase_CloseIdleConnections_ReachesThePool(t *testing.T) {
	var p pool
	retryhttp.New(otelretry.Base(&p)).CloseIdleConnections()
	assert.True(t, p.idleClosed)
}
