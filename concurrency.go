package retryhttp

import (
	"errors"
	"time"

	"github.com/retryhttp/retryhttp/internal/concurrency"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/latency"
)

// maxOverloadRecoveryTime is how long after its last success an overloaded host may only time out.
const maxOverloadRecoveryTime = 15 * time.Second

var errOverloaded = errors.New("not sent, as the host is overloaded")

// acquireConcurrencyPermit runs before every attempt of a call with LimitConcurrency.
func (c *call) acquireConcurrencyPermit(endpoint *health.Endpoint, previous *attemptResult) (stop *retryDecision) {
	if c.nesting.inheritsPermit(c.transport) || c.retry.caller.SkipsWaits() {
		return nil
	}
	timeout := c.retry.caller.Remaining()
	if c.policy.attemptTimeout > 0 {
		timeout = min(timeout, c.policy.attemptTimeout)
	}
	session := &c.permits.concurrency
	granted := session.TryAcquire(c.getOrCreateHost(endpoint.Key).getOrCreateLimiter(), latency.NewRoute(c.req), timeout)
	if !granted {
		c.waitInQueue(ReasonOverloaded, previous, func() { granted = session.Acquire(c.retry.caller, c.retry.getMaxQueueTime()) })
	}
	switch {
	case granted:
		return nil
	case c.retry.caller.Err() != nil:
		return new(newStopDecision(ReasonCanceled))
	case previous.Number > 0:
		return new(c.retry.rejectAttempt(ReasonOverloaded, nil))
	default:
		return new(c.retry.rejectAttempt(ReasonOverloaded, errOverloaded))
	}
}

// isRecoveringFromOverload reports whether the concurrency limit is draining the queue of a host that
// worked recently. A circuit breaker would take that for an outage, and leave its capacity unused.
func (c *call) isRecoveringFromOverload(key hoststate.Key) bool {
	host := c.findHost(key)
	if host == nil || !c.policy.limitConcurrency {
		return false
	}
	limit, _ := host.concurrency.Load().GetLimit()
	return limit > 0 && time.Since(host.origin.GetLastSuccessTime()) < maxOverloadRecoveryTime
}

func (h *hostState) getOrCreateLimiter() *concurrency.Limiter {
	if h.concurrency.Load() == nil {
		h.concurrency.CompareAndSwap(nil, concurrency.NewLimiter())
	}
	return h.concurrency.Load()
}
