package budget

import (
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

// A Session is one call's use of its host's budget. Each attempt is RecordSend, and
// then at most one of RecordSuccess and RecordFailure. A retry first needs a permit,
// from TryAcquire or else Acquire. End must be called on every path.
//
// The zero value is ready. It is for one goroutine, and can live on the stack.
type Session struct {
	budget   *Budget // nil until the call fails, or sends while others are failing
	waiter   *waiter // nil until the call fails
	sendTime time.Time
	tracked  *attempt // the state's record of the attempt in flight, if it keeps one
}

// RecordSend notes the start of an attempt of req.
func (s *Session) RecordSend(b *Budget, req *http.Request) {
	s.sendTime = time.Time{}
	s.tracked = nil
	b = s.selectBudget(b)
	if !b.active.Load() {
		return
	}
	b.update(func(now time.Time) {
		otherFailingCalls := b.state.failingCalls
		if s.waiter != nil {
			otherFailingCalls--
		}
		if otherFailingCalls > 0 { // only they gain from the timing
			s.budget = b
			s.sendTime = now
			sent := s.describeAttempt(req)
			s.tracked = b.state.recordSend(now, &sent)
		}
	})
}

// RecordSuccess notes a response which shows that the host works.
func (s *Session) RecordSuccess(b *Budget, req *http.Request) {
	b = s.selectBudget(b)
	if !b.active.Load() {
		return
	}
	b.update(func(now time.Time) {
		alreadyCounted := s.tracked.settle()
		if !alreadyCounted {
			succeeded := s.describeAttempt(req)
			b.state.recordSuccess(now, &succeeded)
		}
	})
}

// RecordFailure notes a transient failure, whether or not it will be retried.
func (s *Session) RecordFailure(b *Budget, req *http.Request, outcome hoststate.Outcome, serverDelay time.Duration) {
	b = s.selectBudget(b)
	s.budget = b
	b.update(func(now time.Time) {
		failed := s.describeAttempt(req)
		failed.failure = failure{outcome, serverDelay}
		if s.waiter == nil {
			s.waiter = b.state.addCall(now, clock.NewJitter(req.Context()))
		}
		s.tracked.settle()
		s.waiter.Request.attempt = failed
		b.state.recordFailure(now, s.waiter)
	})
}

// selectBudget keeps a call with the budget that it first used, even if the host's
// entry has since been replaced.
func (s *Session) selectBudget(current *Budget) *Budget {
	if s.budget != nil {
		return s.budget
	}
	return current
}

// describeAttempt returns the attempt that follows the call's last failure, if any.
func (s *Session) describeAttempt(req *http.Request) attempt {
	next := attempt{req: req}
	if s.waiter != nil {
		next = s.waiter.Request.attempt
	}
	next.number++
	next.sendTime = s.sendTime
	return next
}

// TryAcquire takes a permit for a retry, if one is available without waiting.
func (s *Session) TryAcquire() (granted bool) {
	return s.waiter == nil || s.budget.controller.TryAcquire(s.waiter)
}

// Acquire queues for a permit after TryAcquire has failed. It returns false when the
// caller's context ends, after maxWait, or when the host has been down for too long.
// IsPaced says that the call is one of a job, which would lose its next call too.
func (s *Session) Acquire(caller clock.Caller, maxWait time.Duration, isPaced bool) (granted bool) {
	s.waiter.Request.isPaced = isPaced
	return s.budget.controller.Acquire(caller, s.waiter, maxWait)
}

// RenewIfThrottled reports whether the call is waiting behind a rate limit that other
// calls have passed since it first failed, or since the last true result.
func (s *Session) RenewIfThrottled() (renewed bool) {
	if s.waiter != nil {
		s.budget.update(func(now time.Time) { renewed = s.budget.state.renewIfThrottled(now, s.waiter) })
	}
	return renewed
}

// HasOtherFailingCalls reports whether the call has failed, and is not the only one at its host.
func (s *Session) HasOtherFailingCalls() (found bool) {
	if s.waiter != nil {
		s.budget.controller.Inspect(func() { found = s.budget.state.failingCalls > 1 })
	}
	return found
}

// End releases what the call holds, and makes s a zero Session again.
func (s *Session) End() {
	if s.budget == nil {
		return
	}
	s.budget.update(func(time.Time) {
		s.tracked.settle()
		if s.waiter != nil {
			s.budget.state.removeCall()
		}
	})
	*s = Session{}
}
