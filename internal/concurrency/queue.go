package concurrency

import (
	"math"
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/latency"
)

const (
	// A call waits for a permit for at most 1/queueTimeoutDivisor of its timeout, which leaves
	// it more than the target latency. With no timeout it waits for maxQueueTime.
	queueTimeoutDivisor, maxQueueTime = 3, 5 * time.Second
	// A permit lapses after leaseLatencies times the mean latency, and no sooner than the
	// attempts that showed the overload would time out.
	leaseLatencies = 4
	// maxSendGap bounds the gap that stands for a fraction of a permit.
	maxSendGap = 5 * time.Second
	// The limit is lifted when no call has waited for this long, plus a lease.
	idleDeactivationTime = 10 * time.Second
)

// A request is what the limiter knows about one attempt.
type request struct {
	route    latency.Route
	timeout  time.Duration // of the call, or clock.Forever
	sendTime time.Time     // zero until it has a permit
}

type waiter = admission.Waiter[request]

// state implements [admission.Limiter].
type state struct {
	queue    admission.Queue[request] // the calls that wait
	inFlight admission.Queue[request] // those that hold a permit, by send time
	detector detector
	routes   routeFilter
	limit    aimdLimit // zero while inactive

	meanLatency        time.Duration // a moving average over successes and timeouts
	overloadTimeout    time.Duration // of the last attempt that showed the overload; zero if it had none
	lastQueued         time.Time     // or the activation
	lastFractionalSend time.Time
}

// getLimit returns zero if the limit is inactive, or due to be lifted.
func (s *state) getLimit(now time.Time) float64 {
	if s.queue.Len() == 0 && now.Sub(s.lastQueued) > clock.Add(idleDeactivationTime, s.getLeaseTime()) {
		return 0
	}
	return s.limit.value
}

func (s *state) getLeaseTime() time.Duration {
	return max(leaseLatencies*s.meanLatency, s.overloadTimeout)
}

// TryAcquire lets a new call pass the queue, which is LIFO.
func (s *state) TryAcquire(now time.Time, w *waiter) (granted bool) {
	s.limit.value = s.getLimit(now)
	if s.findNextPermitTime(now).After(now) {
		return false
	}
	s.addInFlight(now, w)
	return true
}

func (s *state) Enqueue(now time.Time, w *waiter) {
	s.lastQueued = now
	s.queue.Add(w)
}

func (s *state) Dequeue(_ time.Time, w *waiter) { w.LeaveQueue() }

func (s *state) GetQueueTimeout(now time.Time, w *waiter) time.Duration {
	return min(w.Request.timeout/queueTimeoutDivisor, maxQueueTime) - now.Sub(w.EnqueueTime)
}

// Dispatch serves the newest call first. In an overload some calls must fail, and the newest has the most time left.
func (s *state) Dispatch(now time.Time) (nextCheck time.Time) {
	for s.queue.Len() > 0 {
		if permitTime := s.findNextPermitTime(now); permitTime.After(now) {
			return permitTime
		}
		newest := s.queue.GetNewest()
		newest.Grant()
		s.addInFlight(now, newest)
	}
	return time.Time{}
}

// findNextPermitTime ends the leases that have lapsed, and returns when a permit will be free if no attempt ends.
func (s *state) findNextPermitTime(now time.Time) time.Time {
	if !s.limit.isActive() {
		return now
	}
	leaseTime := s.getLeaseTime()
	oldest := s.inFlight.GetOldest()
	for oldest != nil && now.Sub(oldest.Request.sendTime) > leaseTime {
		oldest.LeaveQueue()
		oldest = s.inFlight.GetOldest()
	}
	switch free := s.limit.value - float64(s.inFlight.Len()); {
	case free >= 1:
		return now
	case free > 0:
		return s.lastFractionalSend.Add(min(clock.Scale(s.meanLatency, 1/free), maxSendGap))
	default:
		return oldest.Request.sendTime.Add(leaseTime + 1)
	}
}

func (s *state) addInFlight(now time.Time, w *waiter) {
	if s.limit.isActive() && float64(s.inFlight.Len()) >= math.Floor(s.limit.value) {
		s.lastFractionalSend = now
	}
	w.Request.sendTime = now
	w.EnqueueTime = now
	s.inFlight.Add(w)
}
