// Package concurrency owns the adaptive limit on attempts in flight to one host. It is
// AIMD with a latency target, as in TCP congestion control, in front of a LIFO queue.
//
// It differs from the usual adaptive limiter in three ways:
//
//   - It is inactive until a CUSUM test on timeouts and 503s finds an overload, and it turns
//     itself off again if limiting does not reduce them. A host that is only slow or flaky
//     is not limited. See detector.
//   - Its latency target comes from the callers' own timeouts, so there is nothing to tune.
//   - A fraction of a permit is a gap between sends, so a fleet of clients can together stay
//     below one request each.
//
// A permit ends with the response headers, or lapses when its attempt has run much longer
// than the others. Streams and long polls therefore cannot starve other calls.
package concurrency

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/latency"
)

// A Limiter is the concurrency limit of one host. It is safe for concurrent use.
type Limiter struct {
	controller admission.Controller[request]
	state      state // covered by the controller's lock
}

// NewLimiter returns an inactive limiter.
func NewLimiter() *Limiter {
	l := new(Limiter)
	l.controller.Init(&l.state)
	return l
}

// GetLimit returns the limit, or zero while it is inactive, and the attempts that hold a permit. L may be nil.
func (l *Limiter) GetLimit() (limit float64, inFlight int) {
	if l != nil {
		l.controller.Inspect(func() { limit, inFlight = l.state.getLimit(time.Now()), l.state.inFlight.Len() })
	}
	return limit, inFlight
}

// A Session is one call's use of limiters. Each attempt needs a permit, from TryAcquire or
// else Acquire, and is followed by Release. The zero value is ready, for one goroutine.
type Session struct {
	limiter *Limiter
	waiter  *waiter       // for the current attempt, or nil
	timeout time.Duration // of the call's first attempt
}

// TryAcquire takes a permit from limiter if one is available without waiting. The attempt
// will time out after timeout, which may be clock.Forever.
func (s *Session) TryAcquire(limiter *Limiter, route latency.Route, timeout time.Duration) (granted bool) {
	if s.limiter == nil {
		s.timeout = timeout
	}
	s.limiter = limiter
	s.waiter = admission.NewWaiter(time.Now(), request{route: route, timeout: s.timeout})
	return limiter.controller.TryAcquire(s.waiter)
}

// Acquire queues for a permit after TryAcquire has failed. It waits for at most maxWait.
func (s *Session) Acquire(caller clock.Caller, maxWait time.Duration) (granted bool) {
	return s.limiter.controller.Acquire(caller, s.waiter, maxWait)
}

// HoldsPermit reports whether an attempt is between its admission and Release.
func (s *Session) HoldsPermit() bool { return s.waiter != nil }

// IsLimited reports whether the call's host is being limited.
func (s *Session) IsLimited() bool {
	limit, _ := s.limiter.GetLimit()
	return limit > 0
}

// Release returns the current attempt's permit, if it has one, and records its outcome.
func (s *Session) Release(outcome hoststate.Outcome) {
	if s.waiter == nil {
		return
	}
	s.limiter.controller.Update(func(now time.Time) { s.limiter.state.recordOutcome(now, s.waiter, outcome) })
	s.waiter = nil
}
