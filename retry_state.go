package retryhttp

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
)

const (
	// Up to 1/serverDelayJitterDivisor is added to a server-requested delay, and
	// 2^jitterShrinkBits times less after each further attempt.
	serverDelayJitterDivisor, jitterShrinkBits = 5, 4
	// Once a host has failed for deadHostTimeouts times a call's timeout, the call spends
	// at most 1/deadHostWaitDivisor of that timeout on waits.
	deadHostTimeouts, deadHostWaitDivisor = 3, 10
)

// A retryDecision says whether a call continues, and after what delay. The zero value continues at once.
// A step that can only stop the call returns a pointer, which is nil if the call continues.
type retryDecision struct {
	stop   bool
	reason Reason // empty for a stop that is not reported
	delay  time.Duration
	err    error // if set, a stop returns this in place of the last attempt's result
}

func newStopDecision(reason Reason) retryDecision { return retryDecision{stop: true, reason: reason} }

// A retryState is how much of its policy's limits one call has used. A Transport's call,
// Do and a resumed download each have one. Only the methods in this file change it.
type retryState struct {
	policy *policy
	caller clock.Caller
	jitter clock.Jitter

	attempts          int
	uncountedAttempts int // of those, how many MaxAttempts and the backoff do not count
	throttledAttempts int // and how many more MaxAttempts does not count

	elapsedStart   time.Time     // from when MaxElapsed counts, usually the first failure; zero before it
	lastBackoff    time.Duration // zero before the first
	lastWaitReason Reason
	// retryMargin, if not zero, is how long before the deadline the default backoff must end.
	retryMargin  time.Duration
	totalWait    time.Duration
	maxTotalWait time.Duration // clock.Forever unless the host has long been down

	// retried says that the call began a wait, or that an attempt was rejected. A rejection ends
	// the call, so inside the loop it means that the next attempt is not the first.
	retried bool
	paced   bool // Pace will space the next attempt, so its wait needs no jitter
}

// newRetryState returns the state of a call that has made the given number of attempts.
func newRetryState(p *policy, caller clock.Caller, attempts int) retryState {
	return retryState{policy: p, caller: caller, attempts: attempts, maxTotalWait: clock.Forever}
}

func (s *retryState) recordAttempt() { s.attempts++ }

func (s *retryState) countAttemptsLeft() int {
	return s.policy.maxAttempts - (s.attempts - s.uncountedAttempts - s.throttledAttempts)
}

// decideRetry turns a failed attempt into a delay or a reason to stop. It does no I/O.
func (s *retryState) decideRetry(result *attemptResult, plan health.RetryPlan, now time.Time) retryDecision {
	switch {
	case result.canceled, (result.transient || result.Err != nil) && s.caller.Err() != nil:
		return newStopDecision(ReasonCanceled)
	case result.alreadyRetried:
		return newStopDecision(ReasonAlreadyRetried)
	case !result.transient:
		return newStopDecision(ReasonNotTransient)
	case result.maybeApplied:
		return newStopDecision(ReasonNotIdempotent)
	case result.bodyLost:
		return newStopDecision(ReasonNotReplayable)
	case s.countAttemptsLeft() <= 0:
		return newStopDecision(ReasonMaxAttempts)
	}
	s.startElapsedTime(now)
	if plan.SkipsBackoff {
		return s.chooseDelay(0, plan.ShortestDelay, now)
	}
	if s.lastBackoff == 0 {
		s.jitter = clock.NewJitter(s.caller.Context)
	}
	retryNumber := min(s.attempts-s.uncountedAttempts, s.policy.maxAttempts-1)
	s.lastBackoff = s.policy.backoff.Delay(retryNumber, s.lastBackoff, s.jitter)
	backoff := s.shortenBackoff(s.lastBackoff)
	decision := s.chooseDelay(backoff, plan.LongestDelay, now)
	if decision.stop && plan.ShortestDelay < plan.LongestDelay {
		// One origin's delay is too long, so the call continues without that origin.
		return s.chooseDelay(backoff, plan.ShortestDelay, now)
	}
	return decision
}

func (s *retryState) setRetryMargin(margin time.Duration) {
	if !s.policy.backoffSet {
		s.retryMargin = margin
	}
}

// shortenBackoff makes room for the remaining attempts, the last of which starts retryMargin before the deadline.
func (s *retryState) shortenBackoff(backoff time.Duration) time.Duration {
	if latest := s.caller.Remaining() - s.retryMargin; s.retryMargin > 0 && latest > 0 {
		return min(backoff, latest/time.Duration(s.countAttemptsLeft()))
	}
	return backoff
}

// chooseDelay waits for the longer of backoff and serverDelay, if that ends within
// MaxElapsed and before the caller's deadline. Otherwise it stops.
func (s *retryState) chooseDelay(backoff, serverDelay time.Duration, now time.Time) retryDecision {
	delay := max(backoff, serverDelay)
	timeAllowed := s.getTimeAllowed(now)
	untilDeadline := min(s.caller.Remaining(), s.maxTotalWait-s.totalWait)
	switch {
	case delay > timeAllowed || delay == clock.Forever || s.policy.maxElapsed == 0:
		return retryDecision{stop: true, reason: ReasonMaxElapsed, delay: delay}
	case delay >= untilDeadline && !s.caller.SkipsWaits():
		return retryDecision{stop: true, reason: ReasonDeadline, delay: delay}
	case serverDelay <= backoff:
		return retryDecision{reason: ReasonBackoff, delay: delay}
	case s.paced:
		return retryDecision{reason: ReasonHint, delay: delay}
	}
	// Callers that got the same delay would all return at once. Jitter spreads them out, but
	// must not turn a wait that fits into one that does not. It shrinks with each further
	// rejection, so that the older calls return before the quota is used.
	spread := delay / serverDelayJitterDivisor >> (jitterShrinkBits * max(s.attempts-1, 0))
	spread = min(spread, timeAllowed-delay, (untilDeadline-delay)/2)
	return retryDecision{reason: ReasonHint, delay: s.jitter.PickDuration(delay, delay+spread)}
}

// sleepBeforeRetry reports the retry that decision allows, and waits until its delay has
// passed since startTime. It returns decision, or a stop if the caller's context ended.
func (s *retryState) sleepBeforeRetry(result *attemptResult, decision retryDecision, startTime time.Time) retryDecision {
	s.retried = true
	s.lastWaitReason = decision.reason
	kind := EventRetry
	if result.Resuming {
		kind = EventResume
	}
	s.emitEvent(kind, decision.reason, result, decision.delay)
	if decision.delay > 0 {
		s.emitEvent(EventWait, decision.reason, result, decision.delay)
		s.sleep(decision.delay - time.Since(startTime))
		s.recordWait(time.Since(startTime))
		s.emitEvent(EventWake, decision.reason, result, time.Since(startTime))
	}
	if s.caller.Err() != nil {
		return newStopDecision(ReasonCanceled)
	}
	return decision
}

// sleep counts a skipped wait towards a MaxElapsed that the user set, which may be the call's only limit.
func (s *retryState) sleep(delay time.Duration) {
	if !s.caller.SkipsWaits() {
		_ = s.caller.Sleep(delay)
	} else if s.policy.elapsedSet {
		s.elapsedStart = s.elapsedStart.Add(-delay)
	}
}

func (s *retryState) recordWait(waited time.Duration) { s.totalWait += waited }

// rejectAttempt returns the stop for an attempt that a limiter or the circuit breaker does not
// allow. UnsentErr is the call's error if it has no earlier result. The call counts as
// retried, so that Do or a Transport above does not try again.
func (s *retryState) rejectAttempt(reason Reason, unsentErr error) retryDecision {
	s.retried = true
	return retryDecision{stop: true, reason: reason, err: unsentErr}
}

// limitWaitsInOutage is given, before the first attempt, the time for which the host has only failed.
// If that is long beside the call's timeout, the host is unlikely to recover within it.
// The rest of the timeout is then left for the caller's other work.
func (s *retryState) limitWaitsInOutage(outageDuration time.Duration) {
	if timeout := s.caller.Remaining(); timeout <= outageDuration/deadHostTimeouts {
		s.maxTotalWait = timeout / deadHostWaitDivisor
	}
}

// isDelayAllowed reports whether a wait of delay would end within MaxElapsed and before the caller's deadline.
func (s *retryState) isDelayAllowed(delay time.Duration, now time.Time) bool {
	return delay <= min(s.getTimeAllowed(now), s.policy.maxElapsed) && delay < s.caller.Remaining()
}

// getMaxQueueTime returns how long a retry may wait for a permit, as far as the caller's deadline goes.
func (s *retryState) getMaxQueueTime() time.Duration {
	return min(s.caller.RemainingToRetry(), s.maxTotalWait-s.totalWait)
}

// getTimeAllowed returns what is left of MaxElapsed.
func (s *retryState) getTimeAllowed(now time.Time) time.Duration {
	if s.elapsedStart.IsZero() {
		return s.policy.maxElapsed
	}
	return s.policy.maxElapsed - now.Sub(s.elapsedStart)
}

// startElapsedTime starts MaxElapsed, unless it has started.
func (s *retryState) startElapsedTime(now time.Time) {
	if s.elapsedStart.IsZero() {
		s.elapsedStart = now
	}
}

// excludeQueueTime keeps time in a queue that advanced out of the default MaxElapsed.
func (s *retryState) excludeQueueTime(waited time.Duration) {
	if !s.policy.elapsedSet && !s.elapsedStart.IsZero() {
		s.elapsedStart = s.elapsedStart.Add(waited)
	}
}

// recordPacedResult notes whether a rate limit that Pace follows rejected the last attempt.
// The default MaxElapsed then counts from advanceTime, when the limit last admitted a call or next will.
func (s *retryState) recordPacedResult(rateLimited bool, advanceTime time.Time) {
	s.paced = rateLimited
	if !s.policy.pace && advanceTime.After(time.Now()) { // only Pace waits for a reset beyond MaxElapsed
		return
	}
	if rateLimited && !s.policy.elapsedSet && advanceTime.After(s.elapsedStart) {
		s.elapsedStart = advanceTime
	}
}

// renewDefaultLimits counts MaxAttempts and MaxElapsed from the last attempt, unless the user set them.
func (s *retryState) renewDefaultLimits(now time.Time) {
	if !s.policy.attemptsSet {
		s.uncountedAttempts = s.attempts - 1
		s.throttledAttempts = 0
		s.lastBackoff = 0
	}
	if !s.policy.elapsedSet && s.elapsedStart.Before(now) { // Pace may have moved it to a future reset
		s.elapsedStart = now
	}
}

// excludeThrottledAttempts is renewDefaultLimits for a call that Pace does not hold. Its
// backoff keeps growing, so that a call which is never accepted costs few attempts.
func (s *retryState) excludeThrottledAttempts(now time.Time) {
	s.excludeEarlierAttempts()
	if !s.policy.elapsedSet {
		s.elapsedStart = now
	}
}

// excludeEarlierAttempts counts the default MaxAttempts from the last attempt.
func (s *retryState) excludeEarlierAttempts() {
	if !s.policy.attemptsSet {
		s.throttledAttempts = s.attempts - s.uncountedAttempts - 1
	}
}

// restartLimits gives a download that has made progress its full limits again. The
// response being read is attempt 1.
func (s *retryState) restartLimits() {
	retried := s.retried
	*s = newRetryState(s.policy, s.caller, 1)
	s.retried = retried
}

// refundAttempt keeps the next request of a download from using up an attempt, because nothing failed.
func (s *retryState) refundAttempt() {
	s.attempts = max(s.attempts-1, 1)
	s.retried = true
}
