package budget

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

const ms, second = time.Millisecond, time.Second

// startTime begins a period of the wall clock.
var startTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

var (
	unavailable  = failure{outcome: hoststate.Unavailable}
	rateLimited  = failure{outcome: hoststate.RateLimited}
	timedOut     = failure{outcome: hoststate.Timeout}
	closedWindow = failure{outcome: hoststate.RateLimited, serverDelay: time.Minute}

	itemsRequest = newTestRequest("/items", "")
)

func newTestRequest(path, credential string) *http.Request {
	return &http.Request{URL: &url.URL{Path: path}, Header: http.Header{"Authorization": {credential}}}
}

// newBacklog returns a state with no tokens, and callCount calls that failed with f and queued at startTime.
func newBacklog(callCount int, f failure) (*state, []*waiter) {
	s, waiters := new(state), make([]*waiter, callCount)
	for i := range waiters {
		waiters[i] = s.addCall(startTime, clock.Jitter{})
		waiters[i].Request.attempt = attempt{number: 1, failure: f}
		s.lastFailure = startTime
	}
	s.tokens = 0
	s.lastPermit = startTime
	for _, w := range waiters {
		s.Enqueue(startTime, w)
	}
	return s, waiters
}

func TestReward_KindsOfSuccess_EarnTheirTokens(t *testing.T) {
	t.Parallel()
	afterOutage := overloadProbe{running: true, hostWasDown: true}
	afterTimeouts := overloadProbe{running: true, hostWasDown: true, timeoutBacklog: true}
	for name, c := range map[string]struct {
		state       state
		number      int
		lastFailure failure
		latency     time.Duration
		expected    float64
	}{
		"a first attempt":                       {number: 1, expected: 1},
		"a first attempt, while retries fail":   {state: state{failedRetries: 12}, number: 1, expected: 0.25},
		"a retry":                               {number: 2, lastFailure: unavailable, expected: 2},
		"a retry behind a rate limit":           {number: 2, lastFailure: rateLimited, expected: 1.1},
		"in a probe":                            {state: state{probe: afterOutage}, number: 2, expected: 0.04},
		"in a probe, after 4 s with no failure": {state: state{probe: overloadProbe{running: true, lastFailure: startTime.Add(-4 * second)}}, number: 1, expected: 0.16},
		"a retry near the timeout":              {state: state{probe: afterTimeouts, failureLatency: second}, number: 2, latency: 500 * ms, expected: 0.04},
		"a retry well within it":                {state: state{probe: afterTimeouts, failureLatency: second}, number: 2, latency: 300 * ms, expected: 2},
		"a retry that it does not apply to":     {state: state{probe: afterTimeouts, failureLatency: second}, number: 2, latency: 2 * second, expected: 2},
		"a first attempt well within it":        {state: state{probe: afterTimeouts, failureLatency: second}, number: 1, latency: ms, expected: 0.04},
	} {
		reward := c.state.computeReward(startTime, &attempt{number: c.number, failure: c.lastFailure, sendTime: startTime.Add(-c.latency)})
		assert.InDelta(t, c.expected, reward, 1e-9, name)
	}
}

func TestTokens_HealthyPeriod_SavesNone(t *testing.T) {
	t.Parallel()
	s := new(state)
	s.addCall(startTime, clock.Jitter{})
	for range 100 {
		s.recordSuccess(startTime, &attempt{number: 1})
	}
	assert.Equal(t, initialTokens+1.0, s.tokens)
}

func TestTokens_AttemptOutlastsFailures_EarnsOnce(t *testing.T) {
	t.Parallel()
	s, _ := newBacklog(10, unavailable)
	s.failureLatency = second
	tracked := s.recordSend(startTime, &attempt{number: 2})
	for _, step := range []struct {
		elapsed        time.Duration
		expectedQueued int
	}{{1900 * ms, 10}, {2 * second, 8}, {2100 * ms, 8}} {
		s.lastPermit = startTime.Add(step.elapsed) // no probes
		s.runTick(startTime.Add(step.elapsed))
		assert.Equal(t, step.expectedQueued, s.countQueued(), step.elapsed)
	}
	assert.True(t, tracked.settle(), "its real success must not count again")
}
