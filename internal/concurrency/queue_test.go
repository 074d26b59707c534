package concurrency

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/admission"
)

func newLimitedSimulation(limit float64) *simulation {
	s := newSimulation()
	s.limit.value = limit
	s.meanLatency = 100 * time.Millisecond
	s.lastQueued = s.now
	return s
}

func (s *simulation) newWaiter() *waiter {
	return admission.NewWaiter(s.now, request{timeout: testTimeout})
}

func TestQueue_PermitLapses_NewestWaiterGetsIt(t *testing.T) {
	t.Parallel()
	s := newLimitedSimulation(1)
	s.startAttempt()
	older, newer := s.newWaiter(), s.newWaiter()
	assert.False(t, s.TryAcquire(s.now, older))
	s.Enqueue(s.now, older)
	s.Enqueue(s.now, newer)
	assert.Equal(t, testTimeout/3, s.GetQueueTimeout(s.now, older))

	nextCheck := s.Dispatch(s.now)
	assert.InDelta(t, leaseLatencies*s.meanLatency, nextCheck.Sub(s.now), 1)
	s.Dispatch(nextCheck)
	assert.True(t, newer.IsIn(&s.inFlight) && older.IsIn(&s.queue))
}

func TestQueue_FractionOfAPermit_IsAGapBetweenSends(t *testing.T) {
	t.Parallel()
	s := newLimitedSimulation(0.25)
	first := s.newWaiter()
	assert.True(t, s.TryAcquire(s.now, first))
	first.LeaveQueue()
	assert.False(t, s.TryAcquire(s.now.Add(399*time.Millisecond), s.newWaiter()))
	assert.True(t, s.TryAcquire(s.now.Add(400*time.Millisecond), s.newWaiter()))
}

func TestQueue_NoCallWaitsForAWhile_LimitIsLifted(t *testing.T) {
	t.Parallel()
	s := newLimitedSimulation(3)
	assert.Equal(t, 3.0, s.getLimit(s.now.Add(idleDeactivationTime)))
	assert.Zero(t, s.getLimit(s.now.Add(2*idleDeactivationTime)))
}
