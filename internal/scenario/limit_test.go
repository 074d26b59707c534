package scenario_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario"
	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

func TestJob_OtherRateLimits_Finishes(t *testing.T) {
	mixed := job.Mixed(100, 20_000)
	for name, j := range map[string]job.Job{
		"a bucket that says 503":               {Workers: 64, Server: job.Server{Requests: job.Bucket(50, 10), Status: 503}},
		"the same, on ten transports":          {Workers: 300, Transports: 10, Server: job.Server{Requests: job.Bucket(50, 50), Status: 503}},
		"ten at a time, and 503":               {Workers: 64, Server: job.Server{MaxConcurrency: 10, Status: 503}},
		"all at once, for ten minutes":         {Workers: 1500, Server: job.Server{Requests: job.Window(150, time.Minute), RetryAfter: true}},
		"the same, and 503":                    {Workers: 1500, Server: job.Server{Requests: job.Bucket(5, 5), Status: 503}},
		"a window with no Retry-After":         {Workers: 64, Server: job.Server{Requests: job.Window(300, 30*second)}},
		"large calls among small":              {Workers: 32, Tokens: mixed, Server: job.Server{Tokens: job.PerMinute(100_000), RetryAfter: true}},
		"large calls, and with no Retry-After": {Workers: 200, Tokens: mixed, Server: job.Server{Tokens: job.PerMinute(100_000)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j.Calls, j.Server.RoundTrip, j.Server.Work = 1500, 20*ms, 80*ms
			// On ten transports, about one run in sixty loses 2% of its calls. So the
			// median of several runs is checked.
			var successes []float64
			for range chooseSampleSize(5, 3) {
				successes = append(successes, j.Run(t, newDefaultTransport).Success())
			}
			assert.GreaterOrEqual(t, slices.Sorted(slices.Values(successes))[len(successes)/2], 99.5)
		})
	}
}

func TestBatch_BesideSteadyTraffic_Finishes(t *testing.T) {
	for name, server := range map[string]func() scenario.Server{
		"429": scenario.NewRateLimitedServer(50, 50), "503": scenario.NewTokenBucketServer(50, 10, scenario.Reply{Status: 503}),
	} {
		actual := scenario.Scenario{Server: server, RoundTrip: 10 * ms, Rate: 25, Burst: 500, Length: 150 * second}.Run(t, newDefaultTransport)
		assert.GreaterOrEqual(t, actual.ComputeSuccessWithin(100*second), 99.5, name)
	}
}

func TestJob_WindowLimit_ServesOlderCallsFirst(t *testing.T) {
	// 64 workers at 10 calls a second wait 6.4 s on average, so within a window or two.
	server := job.Server{Requests: job.Window(100, 10*second), RetryAfter: true, RoundTrip: 20 * ms, Work: 80 * ms}
	var longest time.Duration
	for _, call := range (job.Job{Calls: 2000, Workers: 64, Server: server}).Run(t, newDefaultTransport).Calls {
		longest = max(longest, call.End-call.Start)
	}
	assert.Less(t, longest, 35*second)
}

func TestBatch_LimitNeverResets_Ends(t *testing.T) {
	for _, rejection := range []scenario.Reply{{Status: 429}, {Status: 429, Header: http.Header{"Retry-After": {"1"}}}, {Status: 503}} {
		actual := scenario.Scenario{Server: scenario.NewTokenBucketServer(0, 100, rejection), RoundTrip: 10 * ms, Burst: 300}.Run(t, newDefaultTransport)
		assert.InDelta(t, 100.0/3, actual.Success(), 0.01)
		assert.Less(t, actual.Latency(1), 121*second)
		assert.Less(t, actual.ComputeSendsPerCall(), 1.7)
	}
}

func TestBatch_ExplicitLimits_AreExact(t *testing.T) {
	batch := scenario.Scenario{Server: scenario.NewRateLimitedServer(2, 2), RoundTrip: 10 * ms, Burst: 500}
	with := func(opts ...retryhttp.Option) scenario.Client {
		return func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base, opts...) }
	}
	assert.Equal(t, 100.0, batch.Run(t, newDefaultTransport).Success())
	assert.Equal(t, 2*time.Minute+10*ms, batch.Run(t, with(retryhttp.MaxElapsed(2*time.Minute))).Latency(1).Truncate(20*ms)+10*ms)

	mostAttempts := func(opts ...retryhttp.Option) (most int) {
		server := job.Server{Tokens: job.PerMinute(100_000), RoundTrip: 20 * ms, Work: 80 * ms}
		var mu sync.Mutex
		job.Job{Calls: 300, Workers: 32, Tokens: job.Mixed(100, 20_000), Server: server}.Run(t, with(append(opts, retryhttp.Observe(func(e retryhttp.Event) {
			mu.Lock()
			defer mu.Unlock()
			most = max(most, e.Number)
		}))...))
		return most
	}
	assert.Greater(t, mostAttempts(), 6)
	assert.Equal(t, 6, mostAttempts(retryhttp.MaxAttempts(6)))
}
