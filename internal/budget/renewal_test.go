package budget

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRenewal_OnlyBehindALimitThatAdmitsOthers(t *testing.T) {
	t.Parallel()
	now := startTime.Add(second)
	succeed := func(s *state, _ *request) { s.lastSuccess = now }
	succeedOnRetry := func(s *state, _ *request) { s.lastSuccess, s.lastRetrySuccess = now, now }
	for name, c := range map[string]struct {
		failure  failure
		change   func(*state, *request)
		expected bool
	}{
		"a limit that others pass":   {rateLimited, succeed, true},
		"a limit that nobody passes": {rateLimited, func(*state, *request) {}, false},
		"a lone call":                {rateLimited, func(s *state, r *request) { succeed(s, r); s.failingCalls = 1 }, false},
		"a 503 that retries pass":    {unavailable, succeedOnRetry, true},
		"a 503 that no retry passes": {unavailable, succeed, false},
		"a 503 whose backlog grows":  {unavailable, func(s *state, r *request) { succeedOnRetry(s, r); r.maxBacklog = 1 }, false},
		"a timeout":                  {timedOut, succeedOnRetry, false},
		"rejected too often":         {rateLimited, func(s *state, r *request) { succeed(s, r); r.number = 16 }, false},
		"while other routes pass":    {rateLimited, func(s *state, r *request) { succeedOnRetry(s, r); r.number = 16 }, false},
		"while its own route passes": {rateLimited, func(s *state, r *request) {
			succeedOnRetry(s, r)
			r.number = 16
			s.outliers.recordSuccess(r.fingerprints)
		}, true},
	} {
		s, waiters := newBacklog(2, c.failure)
		waiters[0].Request.fingerprints = computeFingerprints(itemsRequest)
		c.change(s, &waiters[0].Request)
		assert.Equal(t, c.expected, s.renewIfThrottled(now, waiters[0]), name)
		assert.False(t, s.renewIfThrottled(now, waiters[0]), "%s: no call has passed since", name)
	}
}
