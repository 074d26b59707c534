package retryhttp

import (
	"errors"
	"time"

	"github.com/retryhttp/retryhttp/internal/budget"
	"github.com/retryhttp/retryhttp/internal/concurrency"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// A call contends with other clients for a rate-limit window for at most this many attempts, and
// this long after its credential last succeeded.
const maxContendedAttempts, maxContentionTime = 16, 6 * time.Minute

var errCircuitOpen = errors.New("not sent, as the origin is down or has asked for a delay")

// permits is one call's use of the limiters of its host.
type permits struct {
	budget budget.Session
	// needsBudgetPermit says that the budget has counted a failure, so the retry needs a permit.
	needsBudgetPermit bool

	concurrency concurrency.Session
	rateLimit   rateLimitState
}

func (p *permits) releaseAll() {
	p.budget.End()
	p.rateLimit.session.End()
	p.concurrency.Release(hoststate.Canceled)
}

// admitAttempt sets endpoint to that of the next attempt, and waits until the budget, the
// circuit breaker and the limiters allow it. Previous is zero before the first attempt.
func (c *call) admitAttempt(endpoint *health.Endpoint, previous *attemptResult) (stop *retryDecision) {
	if c.permits.needsBudgetPermit {
		stop = c.acquireBudgetPermit(previous)
	}
	if stop == nil {
		stop = c.pickEndpoint(endpoint, previous)
	}
	if stop == nil && (c.policy.pace || c.permits.rateLimit.session.IsSelected()) {
		stop = c.acquireRateLimitPermit(endpoint, previous)
	}
	if stop == nil && c.policy.limitConcurrency {
		stop = c.acquireConcurrencyPermit(endpoint, previous)
	}
	return stop
}

// readmitAttempt admits a retry that PrepareRetry has moved to another origin.
func (c *call) readmitAttempt(endpoint *health.Endpoint, previous *attemptResult) (stop *retryDecision) {
	c.permits.concurrency.Release(hoststate.Canceled)
	now := time.Now()
	if delay := c.picker.GetPendingDelay(now, endpoint.Key); delay > 0 {
		decision := c.retry.chooseDelay(0, delay, now)
		if !decision.stop {
			decision = c.retry.sleepBeforeRetry(previous, decision, now)
		}
		if decision.stop {
			return &decision
		}
	}
	if c.policy.limitConcurrency {
		return c.acquireConcurrencyPermit(endpoint, previous)
	}
	return nil
}

// holdsPermit reports whether a limiter counts the next attempt as in flight.
func (c *call) holdsPermit() bool {
	return c.permits.concurrency.HoldsPermit() || c.permits.rateLimit.session.IsLimited()
}

// isLimited reports whether a limiter is holding back calls like this one.
func (c *call) isLimited() bool {
	return c.permits.concurrency.IsLimited() || c.permits.rateLimit.session.IsLimited()
}

// pickEndpoint chooses an origin, and applies the circuit breaker to it.
func (c *call) pickEndpoint(endpoint *health.Endpoint, previous *attemptResult) (stop *retryDecision) {
	if !c.picker.HasOtherOrigins() && !c.policy.circuitBreaker {
		*endpoint = *c.picker.GetPrimary()
		return nil
	}
	probe := health.ReadProbe
	if c.write.isWrite {
		probe = health.WriteProbe
	}
	isRetry := previous.Number > 0
	if isRetry && c.retry.countAttemptsLeft() == 1 {
		// Otherwise the longest backoff, which outlasts a restart, may be spent on a dead standby.
		c.picker.PreferLastSuccess(&c.transport.hosts)
	}
	var status health.Status
	*endpoint, status = c.picker.PickEndpoint(&c.transport.hosts, time.Now(), probe)
	switch {
	case !c.policy.circuitBreaker, status < health.Delayed:
	case status == health.Delayed && !c.transport.hosts.FindOrigin(endpoint.Key).IsRejecting(time.Now()): // the delay is only an estimate
	case status == health.Down && c.isRecoveringFromOverload(endpoint.Key): // the concurrency limit handles it
	case !isRetry:
		return new(c.retry.rejectAttempt(ReasonCircuitOpen, errCircuitOpen))
	case status == health.Down: // a retry has waited for its own delay, so only an outage rejects it
		return new(c.retry.rejectAttempt(ReasonCircuitOpen, nil))
	}
	return nil
}

// acquireBudgetPermit takes the permit for a retry, and queues for it if it must.
func (c *call) acquireBudgetPermit(previous *attemptResult) (stop *retryDecision) {
	granted := c.tryBudgetPermit()
	if granted {
		return nil
	}
	c.waitInQueue(ReasonBudget, previous, func() { granted = c.waitForBudgetPermit() })
	switch {
	case c.retry.caller.Context.Err() != nil:
		return new(newStopDecision(ReasonCanceled))
	case !granted:
		return new(newStopDecision(ReasonBudget))
	default:
		c.permits.needsBudgetPermit = false
		return nil
	}
}

// tryBudgetPermit reports whether the retry has, or now gets, the budget's permit without waiting.
func (c *call) tryBudgetPermit() (granted bool) {
	granted = !c.permits.needsBudgetPermit || c.retry.caller.SkipsWaits() || c.permits.budget.TryAcquire()
	c.permits.needsBudgetPermit = !granted
	return granted
}

// waitForBudgetPermit stays queued past the default MaxElapsed while a rate limit admits other calls.
func (c *call) waitForBudgetPermit() (granted bool) {
	startTime := time.Now()
	maxWait := c.retry.getMaxQueueTime()
	for {
		now := time.Now()
		granted = c.permits.budget.Acquire(c.retry.caller, min(c.retry.getTimeAllowed(now), maxWait-now.Sub(startTime)), c.policy.pace)
		now = time.Now()
		if granted || c.policy.elapsedSet || c.retry.getTimeAllowed(now) > 0 {
			return granted
		}
		renewed := c.permits.budget.RenewIfThrottled()
		if !renewed {
			return false
		}
		c.retry.excludeThrottledAttempts(now)
	}
}

// reserveRetry takes the retry's permit ahead of its wait. It reports whether no limiter can now reject the retry.
func (c *call) reserveRetry() (isCertain bool) {
	return !c.policy.mayRejectAttempts() && !c.permits.rateLimit.session.IsSelected() && c.tryBudgetPermit()
}

// waitInQueue runs wait, which waits for a permit, between the events that report it.
func (c *call) waitInQueue(reason Reason, previous *attemptResult, wait func()) (waited time.Duration) {
	if previous.Number == 0 {
		previous = new(c.newUnsentResult())
	}
	defer c.countWaitingCall(previous.endpoint.Key, reason).Add(-1)
	startTime := time.Now()
	c.retry.emitEvent(EventWait, reason, previous, 0)
	wait()
	waited = time.Since(startTime)
	c.retry.recordWait(waited)
	c.retry.emitEvent(EventWake, reason, previous, waited)
	if waited > 0 {
		c.retry.emitEvent(EventQueue, reason, previous, waited)
	}
	return waited
}

// recordBudgetResult reports result to the budget of the call's host or group.
func (c *call) recordBudgetResult(result *attemptResult) {
	statusCode := result.getStatusCode()
	switch {
	case result.transient && (statusCode >= 400 || statusCode == 0 && c.retry.caller.Err() == nil):
		shared := c.getOrCreateHost(c.picker.GetGroupKey())
		c.permits.budget.RecordFailure(&shared.budget, c.req, result.outcome, result.delay.getLongest())
		c.permits.needsBudgetPermit = c.policy.budget
	case result.outcome == hoststate.Success && statusCode < 500:
		c.recordBudgetSuccess()
	}
}

func (c *call) recordBudgetSuccess() {
	if shared := c.findGroupHost(); shared != nil {
		c.permits.budget.RecordSuccess(&shared.budget, c.req)
	}
}

// renewLimitsIfThrottled renews the default limits if the last attempt was rejected by a
// rate limit that is admitting other calls. The call is then waiting, not failing.
func (c *call) renewLimitsIfThrottled(result *attemptResult, now time.Time) {
	if c.retry.caller.SkipsWaits() {
		return // with no waits, only MaxAttempts can end the call
	}
	if c.permits.rateLimit.isAdvancing {
		c.retry.renewDefaultLimits(now)
		return
	}
	if !c.permits.needsBudgetPermit || c.retry.attempts == 1 {
		return
	}
	renewed := c.permits.budget.RenewIfThrottled()
	if renewed || c.isContendingForWindow(result, now) {
		c.retry.excludeThrottledAttempts(now)
	} else if c.policy.pace && c.permits.budget.HasOtherFailingCalls() && c.picker.AreAllOriginsDown(&c.transport.hosts) {
		c.retry.excludeEarlierAttempts() // a paced job waits out an outage until MaxElapsed
	}
}

// isContendingForWindow reports whether result names the reset of a window that has admitted this
// credential recently. Other clients are then taking the quota, and a later window will admit the call.
func (c *call) isContendingForWindow(result *attemptResult, now time.Time) bool {
	if result.outcome != hoststate.RateLimited || result.delay.getLongest() <= time.Second || c.retry.attempts >= maxContendedAttempts {
		return false
	}
	lastSuccess := c.transport.hosts.FindOrigin(result.endpoint.Key).GetLastSuccess(httpmsg.HashCredentials(c.req))
	return now.Sub(lastSuccess) < maxContentionTime
}
