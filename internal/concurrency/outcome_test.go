package concurrency

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

const testTimeout = time.Second

// A simulation plays attempts on a state, one at a time.
type simulation struct {
	state
	now time.Time
}

func newSimulation() *simulation {
	return &simulation{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (s *simulation) startAttempt() *waiter {
	w := admission.NewWaiter(s.now, request{timeout: testTimeout})
	s.lastQueued = s.now
	s.addInFlight(s.now, w)
	return w
}

// playPattern plays fast (.), queued (q) and slow (s) successes, timeouts (T), 503s (x) and 500s (e).
func (s *simulation) playPattern(pattern string) {
	const ms = time.Millisecond
	for _, symbol := range pattern {
		step := map[rune]struct {
			latency time.Duration
			outcome hoststate.Outcome
		}{
			'.': {20 * ms, hoststate.Success}, 'q': {200 * ms, hoststate.Success}, 's': {800 * ms, hoststate.Success},
			'T': {testTimeout, hoststate.Timeout}, 'x': {20 * ms, hoststate.Unavailable}, 'e': {20 * ms, hoststate.Failure},
		}[symbol]
		w := s.startAttempt()
		s.now = s.now.Add(step.latency)
		s.recordOutcome(s.now, w, step.outcome)
	}
}

func TestActivation_Patterns_OnlyAnOverloadLimits(t *testing.T) {
	t.Parallel()
	repeat := strings.Repeat
	for name, c := range map[string]struct {
		pattern  string
		expected bool
	}{
		"timeouts on a fast host":      {"........TTT", true},
		"timeouts from the start":      {"TTTTT", true},
		"stray timeouts":               {repeat("...T", 50), false},
		"a host that is always slow":   {repeat("s", 8) + repeat("sTTT", 50), false},
		"503s behind a server queue":   {"....qqq" + repeat("xxq", 5), true},
		"mostly 503s":                  {repeat(".xxxx", 8), true},
		"random 503s":                  {repeat(".x.xx..", 100), false},
		"a short restart":              {"...." + repeat("x", 200) + "....", false},
		"503s that outlast a restart":  {"...." + repeat("x", 300), true},
		"errors that are not overload": {repeat("e", 300), false},
	} {
		s := newSimulation()
		s.playPattern(c.pattern)
		assert.Equal(t, c.expected, s.limit.isActive(), name)
	}
}

func TestActivation_LongPollsExpireBesideFastCalls_DoesNotLimit(t *testing.T) {
	t.Parallel()
	s := newSimulation()
	var polls []*waiter
	for range 20 {
		polls = append(polls, s.startAttempt())
	}
	s.playPattern(strings.Repeat(".", 50))
	for _, poll := range polls {
		s.recordOutcome(s.now, poll, hoststate.Timeout)
	}
	assert.False(t, s.limit.isActive())
}

func TestActivation_LimitingDoesNotHelp_StopsButNotDuringADrain(t *testing.T) {
	t.Parallel()
	draining, slow := newSimulation(), newSimulation()
	draining.playPattern("........TTT" + strings.Repeat("T", 30))
	assert.Equal(t, minLimit, draining.limit.value)

	slow.playPattern("........TTT")
	require.True(t, slow.limit.isActive())
	slow.playPattern(strings.Repeat("sT", 30))
	assert.False(t, slow.limit.isActive())
}

func TestLimit_ServerRecovers_GrowsToTwiceTheDemand(t *testing.T) {
	t.Parallel()
	s := newSimulation()
	s.playPattern("........" + strings.Repeat("T", 30) + strings.Repeat(".", 12))
	assert.InDelta(t, 2, s.limit.value, idleGrowth)
}
