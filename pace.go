package retryhttp

import (
	"errors"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/ratelimit"
)

var errRateLimited = errors.New("not sent, as the server's rate limit has no permit in time")

// A rateLimitState is one call's use of the rate limiter. A call uses it for every attempt if Pace
// is on. Without Pace, its retries use it from the first quota reset that has to be verified.
type rateLimitState struct {
	session ratelimit.Session
	// verifiesReset says that the limiter, and not a sleep, will wait out the last attempt's estimated reset.
	verifiesReset bool
	// isAdvancing says that the limit which rejected the last attempt is admitting others.
	isAdvancing bool
}

func (c *call) mayUseRateLimiter() bool {
	return !c.nesting.inheritsPermit(c.transport) && !c.retry.caller.SkipsWaits()
}

// selectRateLimit returns a session for the limit that applies at endpoint. It keeps the call's position in the queue.
func (c *call) selectRateLimit(endpoint *health.Endpoint) ratelimit.Session {
	session := c.permits.rateLimit.session
	switch {
	case c.policy.paceKey == nil:
		session.SelectOrigin(&c.transport.rateLimits, c.req, endpoint.Key)
	case c.picker.HasOtherOrigins():
		session.SelectCustomKey(&c.transport.rateLimits, c.req, endpoint.Key, c.policy.paceKey(c.req))
	case !session.IsSelected():
		session.SelectCustomKey(&c.transport.rateLimits, c.req, hoststate.Key{}, c.policy.paceKey(c.req))
	}
	return session
}

// acquireRateLimitPermit runs before every attempt of a call that uses the rate limiter.
func (c *call) acquireRateLimitPermit(endpoint *health.Endpoint, previous *attemptResult) (stop *retryDecision) {
	if !c.mayUseRateLimiter() {
		return nil
	}
	c.permits.rateLimit.session = c.selectRateLimit(endpoint)
	granted := c.permits.rateLimit.session.TryAcquire()
	if granted {
		return nil
	}
	return c.waitForRateLimitPermit(previous)
}

func (c *call) waitForRateLimitPermit(previous *attemptResult) (stop *retryDecision) {
	now := time.Now()
	untilDeadline, unsentErr := c.retry.caller.Remaining(), errRateLimited
	if previous.Number > 0 {
		untilDeadline, unsentErr = c.retry.getMaxQueueTime(), nil
	}
	// The default MaxElapsed limits only how long the queue may stand still and, without Pace, the wait for a reset.
	limits := ratelimit.WaitLimits{MaxWait: untilDeadline, StallTimeout: c.policy.maxElapsed, MaxResetWait: clock.Forever}
	if c.policy.elapsedSet {
		c.retry.startElapsedTime(now)
		limits.MaxWait = min(untilDeadline, c.retry.getTimeAllowed(now))
		limits.StallTimeout = clock.Forever
	} else if !c.policy.pace {
		limits.MaxResetWait = c.retry.getTimeAllowed(now)
	}

	var delay time.Duration
	var granted bool
	waited := c.waitInQueue(ReasonPace, previous, func() { delay, granted = c.permits.rateLimit.session.Acquire(c.retry.caller, limits) })
	reason := ReasonMaxElapsed
	switch {
	case c.retry.caller.Err() != nil:
		return new(newStopDecision(ReasonCanceled))
	case granted:
		c.retry.excludeQueueTime(waited)
		return nil
	case delay >= untilDeadline:
		reason = ReasonDeadline
	}
	decision := c.retry.rejectAttempt(reason, unsentErr)
	decision.delay = delay
	return &decision
}

// recordRateLimitResult reports whether a rate limit rejected the attempt, and the limiter will
// space its retry. The budget then need not.
func (c *call) recordRateLimitResult(result *attemptResult) (rateLimited bool) {
	state := &c.permits.rateLimit
	state.verifiesReset = false
	if result.transient && result.delay.estimated > result.delay.requested && c.mayUseRateLimiter() {
		session := c.selectRateLimit(&result.endpoint)
		state.verifiesReset = !c.retry.isDelayAllowed(result.delay.estimated, time.Now()) || session.HasDisprovedQuota()
		if state.verifiesReset && !state.session.IsSelected() {
			state.session = session
		}
	}
	if !state.session.IsSelected() {
		return false
	}
	state.session = c.selectRateLimit(&result.endpoint) // a hedge or PrepareRetry may have used another origin
	feedback := state.session.RecordResult(c.newRateLimitResult(result))
	state.verifiesReset = state.verifiesReset && feedback.RateLimited
	state.isAdvancing = !feedback.AdvanceTime.IsZero()
	c.retry.recordPacedResult(feedback.RateLimited, feedback.AdvanceTime)
	if c.picker.HasOtherOrigins() && !feedback.ReopenTime.IsZero() {
		c.getOrCreateHost(result.endpoint.Key).origin.RecordDelay(time.Now(), time.Until(feedback.ReopenTime))
	}
	return feedback.RateLimited
}

// recordHedgeRateLimitResult reports a hedged copy whose result the call does not keep.
func (c *call) recordHedgeRateLimitResult(result *attemptResult) {
	if c.permits.rateLimit.session.IsSelected() {
		c.permits.rateLimit.session = c.selectRateLimit(&result.endpoint)
		c.permits.rateLimit.session.RecordResult(c.newRateLimitResult(result))
	}
}

// newRateLimitResult leaves the 503 of one origin among several to failover.
func (c *call) newRateLimitResult(result *attemptResult) ratelimit.Result {
	failsOver := result.getStatusCode() == http.StatusServiceUnavailable && c.picker.HasOtherOrigins()
	return ratelimit.Result{
		Origin:      result.endpoint.Key,
		Response:    result.Response,
		Transient:   result.transient && !failsOver,
		ServerDelay: result.delay.requested,
		ResetDelay:  result.delay.estimated,
	}
}
