package migration

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

// The rows of the guide's table of differences that show in the count of attempts.
func TestAttemptsDifferAsTheGuideSays(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return raw(fmt.Sprintf("HTTP/1.1 %03d Status\r\nContent-Length: 0\r\n\r\n", code))
	}
	for _, tc := range []struct {
		name, method string
		failure      http.HandlerFunc
		was, is      int
		remedy       retryhttp.Option
	}{
		{"a write and a 500", "POST", status(500), 4, 1, retryhttp.Idempotent(true)},
		{"a write and a lost reply", "PATCH", drop, 4, 1, retryhttp.Idempotent(true)},
		{"a write and a plain 503", "POST", status(503), 4, 1, retryhttp.NotApplied(retryhttp.Status(503))},
		{"408", "GET", status(408), 1, 4, retryhttp.RetryIf(oldRule)},
		{"425", "GET", status(425), 1, 4, retryhttp.RetryIf(oldRule)},
		{"505", "GET", status(505), 4, 1, retryhttp.RetryIf(oldRule)},
		{"511", "GET", status(511), 4, 1, retryhttp.RetryIf(oldRule)},
		{"000", "GET", status(0), 4, 1, retryhttp.RetryIf(oldRule)},
		{"999", "GET", status(999), 4, 1, retryhttp.RetryIf(oldRule)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			outage := script{tc.failure}
			assert.Len(t, outage.same(t, before(tc.method, passthrough), after(tc.method, tc.remedy)).Arrivals, tc.was)
			assert.Len(t, outage.run(t, after(tc.method)).Arrivals, tc.is)
		})
	}
}

func TestRetryAfterIsAFloorAndNotTheWholeWait(t *testing.T) {
	short, long := script{reply(429, "Retry-After: 0"), ok}, script{reply(429, "Retry-After: 3600"), ok}

	assert.Zero(t, short.run(t, before("GET")).Took)
	assert.Equal(t, time.Second, short.run(t, after("GET")).Took)
	assert.Equal(t, time.Hour, long.run(t, before("GET")).Took)
	assert.InDelta(t, 66*time.Minute, long.run(t, after("GET")).Took, float64(6*time.Minute))
}

func TestAWaitPastTheDeadlineIsNotBegun(t *testing.T) {
	within := func(client func(*http.Client) *http.Client) record {
		return script{reply(503)}.run(t, func(base *http.Client) (*http.Response, error) {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			return client(base).Do(request("GET").WithContext(ctx))
		})
	}

	was := within(func(base *http.Client) *http.Client { return old(base).StandardClient() })
	is := within(func(base *http.Client) *http.Client { return clientAfter(base, 3) })

	assert.Equal(t, record{was.Arrivals, "error", 2 * time.Second}, was)
	assert.Equal(t, record{was.Arrivals, "503", time.Second}, is)
}

func TestAConflictAfterALostReplyIsAnError(t *testing.T) {
	applied := script{drop, reply(412)}

	assert.Equal(t, "412", applied.run(t, before("PUT")).Outcome)
	assert.Equal(t, "error", applied.run(t, after("PUT")).Outcome)
}

func TestACutDownloadIsFinished(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nETag: W/\"v1\"\r\nContent-Length: 5\r\n\r\n"
	cut := script{raw(head + "wh"), raw(head + "whole")}

	assert.Equal(t, "error", cut.same(t, before("GET"), after("GET", retryhttp.Resume(false))).Outcome)
	assert.Equal(t, "200 whole", cut.run(t, after("GET")).Outcome)
}
