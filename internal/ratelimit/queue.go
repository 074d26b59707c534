package ratelimit

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// maxInFlightWait is how long a queue waits behind attempts that have no response yet.
	maxInFlightWait = 10 * time.Minute
	// The waiters are checked against a new delay of at least minSweepDelay. The longer the
	// queue, the rarer that is: once in sweepTimePerWaiter for each.
	minSweepDelay, sweepTimePerWaiter = 500 * time.Millisecond, 10 * time.Millisecond
)

// A request is what the limiter knows about one call.
type request struct {
	attempt // the current or next one

	// These are about the current wait.
	queuedTime     time.Time
	limits         WaitLimits
	earliestPermit time.Time // set when the call leaves the queue without a permit

	lastRejection  time.Time
	overtakenCount int // rejections that came just after another call was accepted
}

type waiter = admission.Waiter[request]

// state is a limit and the calls that wait for it. It implements [admission.Limiter]. Only the
// oldest call may be sent, so small calls cannot starve a large one.
type state struct {
	limit
	queue      admission.Queue[request]
	queuedLoad load
	lastSweep  time.Time
	// probeRequested says that a waiter will fail unless a probe shows that the limit is wrong.
	probeRequested bool
}

// isActive reports whether the key has a limit that still matters.
func (s *state) isActive(now time.Time) bool { return s.queue.Len() > 0 || now.Before(s.expiry) }

func (s *state) TryAcquire(now time.Time, w *waiter) (granted bool) {
	call := &w.Request
	call.demand = s.capDemand(call.demand)
	if s.queue.CountOlder(w) > 0 || s.findPermitTime(call.demand, now, s.probeRequested).After(now) {
		return false
	}
	call.attempt = s.recordSend(call.demand, now)
	return true
}

func (s *state) Enqueue(_ time.Time, w *waiter) {
	s.queue.Add(w)
	s.queuedLoad = s.queuedLoad.add(w.Request.load)
}

func (s *state) Dequeue(_ time.Time, w *waiter) {
	w.LeaveQueue()
	s.queuedLoad = s.queuedLoad.add(w.Request.scale(-1))
}

func (s *state) Dispatch(now time.Time) (nextCheck time.Time) {
	for s.queue.Len() > 0 {
		oldest := s.queue.GetOldest()
		permitTime := s.findPermitTime(oldest.Request.demand, now, s.probeRequested)
		if permitTime.Equal(never) {
			return time.Time{}
		}
		if permitTime.After(now) {
			s.wakeLateWaiters(permitTime, now)
			return permitTime
		}
		s.Dequeue(now, oldest)
		oldest.Request.attempt = s.recordSend(oldest.Request.demand, now)
		oldest.Grant()
	}
	s.probeRequested = false
	return time.Time{}
}

// GetQueueTimeout returns zero if the permit of w would come too late, and no probe could change that.
func (s *state) GetQueueTimeout(now time.Time, w *waiter) time.Duration {
	call := &w.Request
	stallTime := s.findStallTime(w, now)
	deadline := call.queuedTime.Add(call.limits.MaxWait)
	waitEnd := getEarlier(deadline, stallTime)
	resetDeadline := getEarlier(stallTime, getLater(call.queuedTime, s.lastAccepted).Add(call.limits.MaxResetWait))
	// The stall timeout is spent on the wait for the queue to advance, however long the queue is.
	call.earliestPermit = s.findAnnouncedTime(smallestDemand, load{}, now)
	if call.earliestPermit.Before(resetDeadline) {
		ahead := s.queuedLoad.scale(float64(s.queue.CountOlder(w)) / float64(s.queue.Len()))
		call.earliestPermit = s.findEarliestTime(call.demand, ahead, now)
		if call.earliestPermit.Before(deadline) {
			return waitEnd.Sub(now)
		}
	} else if s.inFlight.requests > 0 {
		return waitEnd.Sub(now) // the responses to come may change the estimate
	}
	if !s.findVerificationTime(now).Before(getEarlier(waitEnd, resetDeadline)) || !now.Before(waitEnd) {
		return 0
	}
	s.probeRequested = true
	return waitEnd.Sub(now)
}

// findStallTime returns when the call's stall timeout ends, unless the queue advances first.
func (s *state) findStallTime(w *waiter, now time.Time) time.Time {
	stallTimeout := w.Request.limits.StallTimeout
	if s.inFlight.requests > 0 && s.closedSince.IsZero() {
		stallTimeout = max(stallTimeout, maxInFlightWait) // the calls ahead are slow, not rejected
	}
	advanceTime := getLater(w.EnqueueTime, s.advanceTime)
	// While the server is accepting calls, a wait that is only our own caution is no stall.
	permitTime := s.findPermitTime(s.queue.GetOldest().Request.demand, now, false)
	if s.accepting && permitTime.Sub(s.lastAccepted) <= maxWindow && !s.findAnnouncedTime(smallestDemand, load{}, now).After(now.Add(maxWindow)) {
		advanceTime = getLater(advanceTime, permitTime)
	}
	return advanceTime.Add(stallTimeout)
}

// wakeLateWaiters makes the calls that a new delay has made too late leave the queue.
func (s *state) wakeLateWaiters(permitTime, now time.Time) {
	if permitTime.Sub(now) < minSweepDelay || permitTime.Sub(s.lastSweep).Abs() < clock.Scale(sweepTimePerWaiter, float64(s.queue.Len())) {
		return
	}
	s.lastSweep = permitTime
	for w := range s.queue.All() {
		if s.GetQueueTimeout(now, w) <= 0 {
			w.Wake()
		}
	}
}

// recordCallResult learns from the end of the call's attempt, and prepares call for the next.
func (s *state) recordCallResult(call *request, r response, reports []quotaReport) (feedback Feedback) {
	now := r.receiveTime
	if !s.isActive(now) {
		s.limit = limit{startTime: now, inFlight: s.inFlight}
	}
	r.attempt = call.attempt
	call.tracked = false
	call.demand, feedback.RateLimited = s.recordResponse(r, reports)
	if reopenTime := s.findAnnouncedTime(smallestDemand, load{}, now); reopenTime.After(now) {
		feedback.ReopenTime = reopenTime
	}
	if !feedback.RateLimited {
		return feedback
	}
	if s.lastAccepted.After(call.lastRejection) {
		call.overtakenCount++
	}
	call.lastRejection = now
	if call.overtakenCount <= maxOvertakenCount && now.Sub(s.advanceTime) < advanceMemory {
		feedback.AdvanceTime = s.advanceTime
	}
	return feedback
}
