package budget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestQueue_OneToken_GoesToOldestOrNewest(t *testing.T) {
	t.Parallel()
	afterOutage := overloadProbe{running: true, hostWasDown: true}
	for name, c := range map[string]struct {
		probe         overloadProbe
		failure       failure
		expectedIndex int
	}{
		"the oldest":                             {failure: unavailable, expectedIndex: 0},
		"the newest, after an overload":          {probe: afterOutage, failure: unavailable, expectedIndex: 2},
		"the oldest, always behind a rate limit": {probe: afterOutage, failure: rateLimited, expectedIndex: 0},
	} {
		s, waiters := newBacklog(3, c.failure)
		s.probe = c.probe
		s.tokens = 1
		s.grantPermits(startTime)
		assert.False(t, waiters[c.expectedIndex].IsQueued(), name)
		assert.Equal(t, 2, s.countQueued(), name)
	}
}

func TestQueue_NoTokens_ProbesAtIntervals(t *testing.T) {
	t.Parallel()
	longOutage := func(s *state) { s.lastSuccess = startTime.Add(-time.Minute) }
	for name, c := range map[string]struct {
		change   func(*state)
		elapsed  time.Duration
		expected bool
	}{
		"not within a second":               {func(*state) {}, 900 * ms, false},
		"after a second":                    {func(*state) {}, second, true},
		"sooner once a retry has succeeded": {func(s *state) { s.lastRetrySuccess = startTime }, tickInterval, true},
		"later in a long outage":            {longOutage, 2900 * ms, false},
		"but at least every 3 s":            {longOutage, 3 * second, true},
		"not beside first attempts":         {func(s *state) { s.lastFirstAttempt, s.meanIdleGap = startTime.Add(second), 100*ms }, 2 * second, false},
	} {
		s, waiters := newBacklog(2, unavailable)
		c.change(s)
		s.runTick(startTime.Add(c.elapsed))
		assert.Equal(t, c.expected, !waiters[0].IsQueued(), name)
	}
}

func TestQueue_Timeout_DependsOnBacklogAndFailure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		failure                     failure
		elapsed, lastSuccess        time.Duration
		backlogGrowing, staysQueued bool
	}{
		"through a restart":               {unavailable, 13 * second, 0, true, true},
		"not while the backlog grows":     {unavailable, 14 * second, 0, true, false},
		"longer in a pool":                {unavailable, 27 * second, 0, false, true},
		"but not for ever":                {unavailable, 28 * second, 0, false, false},
		"while the host has successes":    {unavailable, 100 * second, 90 * second, true, true},
		"a pool behind a rate limit":      {rateLimited, 100 * second, 0, false, true},
		"while a window is closed":        {closedWindow, 70 * second, 0, true, true},
		"not long after it should reopen": {closedWindow, 74 * second, 0, true, false},
	} {
		s, waiters := newBacklog(2, c.failure)
		s.lastSuccess = startTime.Add(c.lastSuccess)
		s.longestServerDelay = c.failure.serverDelay
		if c.backlogGrowing {
			s.lastNewCall = startTime.Add(c.elapsed)
		}
		assert.Equal(t, c.staysQueued, s.GetQueueTimeout(startTime.Add(c.elapsed), waiters[0]) > 0, name)
	}
}
