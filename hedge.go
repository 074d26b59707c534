package retryhttp

import (
	"errors"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hedge"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/latency"
	"github.com/retryhttp/retryhttp/internal/readahead"
)

// HedgeSlowRequests runs up to maxRunningCopies at once, and sends up to maxAdaptiveCopies
// for one attempt. The other hedge options send two.
const maxRunningCopies, maxAdaptiveCopies = 3, 4

var errHedgeMayBeApplied = errors.New("another copy of a hedged request may have been applied")

// A hedgePolicy is what the last hedge option set. At most one field is not zero.
type hedgePolicy struct {
	delay    time.Duration
	quantile float64
	adaptive bool
}

// mayHedge reports whether the next attempt may be sent as several copies. It excludes upgrades,
// because each copy would open a session, and limited calls, because a hedge would have no permit.
func (c *call) mayHedge() bool {
	p := c.policy
	if p.hedge == (hedgePolicy{}) {
		return false
	}
	if c.retry.attempts == 1 {
		isRead := p.idempotent == declaredIdempotent || p.idempotent == idempotencyUnset && classify.IsReadOnly(c.req)
		c.isHedgeable = isRead && !httpmsg.RequestsUpgrade(c.req) && !c.isLimited() && c.body.PrepareConcurrentReads(c.retry.caller)
		return c.isHedgeable
	}
	// With a fixed delay, a retry is not hedged, because its host has just failed.
	return c.isHedgeable && p.hedge.adaptive && !c.isLimited()
}

// A hedgedAttempt is one attempt that is sent as several copies.
type hedgedAttempt struct {
	race      *hedge.Race[*attemptState]
	req       *http.Request
	shared    *hostState // of the call's host or group
	schedule  hedge.Schedule
	original  *attemptState
	copyCount int

	nextHedge time.Time     // zero if no more hedges are planned
	stopTime  time.Time     // when to stop waiting for hedges, once the original has failed; else zero
	best      attemptResult // of the copies that have finished; its Number is zero before the first
}

// sendHedged returns the first good result among the copies of req or, if there is none,
// the most informative failure.
func (c *call) sendHedged(req *http.Request, endpoint health.Endpoint) attemptResult {
	h := hedgedAttempt{race: hedge.NewRace[*attemptState](), req: req, shared: c.getOrCreateHost(c.picker.GetGroupKey())}
	defer h.race.End()
	defer func() { // only a panic in a rule leaves the call owning another copy's response
		if c.response != h.best.Response {
			httpmsg.DiscardResponse(h.best.Response)
		}
	}()
	if c.policy.hedge.adaptive {
		h.schedule = hedge.NewSchedule(&h.shared.latency, latency.NewRoute(c.req))
		c.retry.setRetryMargin(h.schedule.GetRetryMargin())
	} else {
		h.shared.hedgeBudget.AddCredit()
	}
	h.original = h.startCopy(c, endpoint)
	h.planNextHedge(c)
	for done := false; !done; {
		done = h.handleNextEvent(c)
	}
	h.recordOutcome(c)
	return h.best
}

// handleNextEvent waits for a copy to finish or a hedge to be due. It reports whether h.best is final.
func (h *hedgedAttempt) handleNextEvent(c *call) (done bool) {
	timeout := min(computeTimeUntil(h.nextHedge), computeTimeUntil(h.stopTime))
	finished, hasResult := h.race.AwaitResultWithin(c.retry.caller, timeout)
	switch {
	case hasResult:
	case c.retry.caller.Err() == nil && computeTimeUntil(h.stopTime) > 0:
		h.tryHedge(c)
		h.planNextHedge(c)
		return false
	case h.best.Number > 0:
		return true
	default:
		finished = h.race.AwaitResult() // the base reports the cancellation
	}
	h.keepBetterResult(c, finished)
	if !h.best.isInconclusive() || len(h.race.ListRunning()) == 0 {
		return true
	}
	return !h.prepareToWait(c)
}

// computeTimeUntil returns clock.Forever for the zero time.
func computeTimeUntil(t time.Time) time.Duration {
	if t.IsZero() {
		return clock.Forever
	}
	return time.Until(t)
}

func (h *hedgedAttempt) planNextHedge(c *call) {
	elapsed := time.Since(h.original.sendTime)
	delay := clock.Forever
	switch p := c.policy.hedge; {
	case p.adaptive && h.copyCount < maxAdaptiveCopies:
		delay = h.schedule.ComputeDelay(elapsed, c.retry.caller.Remaining())
	case p.adaptive, !h.nextHedge.IsZero():
	case p.quantile > 0:
		delay = hedge.ComputeQuantileDelay(&h.shared.latency, p.quantile)
	default:
		delay = p.delay
	}
	h.nextHedge = time.Time{}
	if delay != clock.Forever {
		h.nextHedge = time.Now().Add(delay)
	}
}

// tryHedge sends another copy, if the state of the hosts allows it.
func (h *hedgedAttempt) tryHedge(c *call) {
	adaptive := c.policy.hedge.adaptive
	if c.isLimited() || len(h.race.ListRunning()) >= maxRunningCopies || !adaptive && h.shared.budget.IsHostFailing() {
		return
	}
	hosts, now := &c.transport.hosts, time.Now()
	picker := c.picker // a copy, so that the call stays at its origin if there is no hedge
	endpoint, status := picker.PickEndpoint(hosts, now, health.NoProbe)
	if status == health.Delayed || status == health.Down && c.policy.circuitBreaker {
		return
	}
	// Moving a call from an ejected origin to a healthy one adds no load, so it is free.
	isFree := h.copyCount == 1 && status == health.Available && hosts.FindOrigin(h.original.endpoint.Key).AdmitCall(now, health.NoProbe) != health.Available
	granted := isFree || h.shared.hedgeBudget.TryAcquire()
	if !granted {
		return
	}
	c.picker = picker
	c.transport.counters.hedges.Add(1)
	slow := attemptResult{Attempt: Attempt{Number: c.retry.attempts, Request: c.req}, endpoint: h.original.endpoint}
	c.retry.emitEvent(EventHedge, ReasonSlow, &slow, now.Sub(h.original.sendTime))
	c.body.OpenConcurrentReader()
	if !classify.IsReadOnly(c.req) {
		c.write.ambiguousErr = errHedgeMayBeApplied
	}
	if !c.picker.HasOtherOrigins() {
		endpoint = h.original.endpoint // which PrepareRetry may have chosen
	}
	h.startCopy(c, endpoint)
}

func (h *hedgedAttempt) startCopy(c *call, endpoint health.Endpoint) *attemptState {
	var plan attemptPlan
	c.planAttempt(&endpoint, &plan)
	plan.settings.Cancelable = true
	state := c.newAttemptState(h.req, &plan)
	// A loser outlives the call, after which the caller may change its request.
	state.Request = *state.Request.Clone(state.Request.Context())
	h.copyCount++
	h.race.StartCopy(state)
	return state
}

// keepBetterResult classifies a finished copy, and records and closes the worse of it and h.best.
func (h *hedgedAttempt) keepBetterResult(c *call, finished hedge.Result[*attemptState]) {
	var dropped attemptResult
	c.classifyResult(&finished.Copy.endpoint, finished.Copy, finished.Response, finished.Err, &dropped)
	dropped.mayBeCausedByHedging = finished.Copy != h.original && h.mayHaveCausedStatus(c, &dropped)
	if dropped.delay.getLongest() > 0 || !dropped.transient {
		h.nextHedge = time.Time{} // another copy would be rejected too
	}
	if h.best.Number == 0 || dropped.isBetterThan(&h.best) {
		h.best, dropped = dropped, h.best
	}
	c.response = h.best.Response
	if dropped.Number > 0 {
		defer httpmsg.DiscardResponse(dropped.Response)
		c.picker.RecordDelay(time.Now(), dropped.endpoint.Key, dropped.delay.requested)
		if dropped.endpoint.Key == h.best.endpoint.Key {
			h.best.delay.requested = max(h.best.delay.requested, dropped.delay.requested)
		}
		c.recordEndpointResult(&dropped)
		c.recordHedgeRateLimitResult(&dropped)
	}
}

// mayHaveCausedStatus reports a hedge's 4xx that the original may not get, as with a one-time
// nonce or a replica that lags. A read's 404 or 410 at the same origin describes the resource.
func (h *hedgedAttempt) mayHaveCausedStatus(c *call, hedged *attemptResult) bool {
	statusCode := hedged.getStatusCode()
	isMissing := statusCode == http.StatusNotFound || statusCode == http.StatusGone
	describesResource := isMissing && classify.IsReadOnly(c.req) && hedged.endpoint.Key == h.original.endpoint.Key
	return statusCode/100 == 4 && !hedged.transient && !describesResource
}

// prepareToWait frees the connection of the failure in h.best, which another copy may be
// waiting for. It reports whether to wait for the copies that are still running.
func (h *hedgedAttempt) prepareToWait(c *call) (wait bool) {
	originalIsRunning := h.race.ListRunning()[0] == h.original
	if resp := h.best.Response; resp != nil {
		isWhole := readahead.Drain(c.retry.caller, resp)
		if isWhole {
			readahead.CloseSource(resp)
		} else if !originalIsRunning {
			return false // truncating it is no option, as the caller may get it
		}
	}
	if !originalIsRunning && h.stopTime.IsZero() {
		// A hedge must not make a call hang that would have ended, or use up the time for retries.
		now := time.Now()
		c.retry.startElapsedTime(now)
		h.stopTime = now.Add(min(c.policy.maxElapsed, c.retry.caller.Remaining()) / 2)
	}
	return true
}

// recordOutcome updates the latency record and the hedge budget, and reports the losers to their origins.
func (h *hedgedAttempt) recordOutcome(c *call) {
	switch p := c.policy.hedge; {
	case h.best.isInconclusive():
	case p.quantile > 0: // the winner's own latency would pull the quantile down
		c.recordLatency(h.original.sendTime)
	default:
		c.recordLatency(h.best.state.sendTime)
		// Only successes earn adaptive hedges, so they stop when the host is overloaded.
		if p.adaptive && h.copyCount == 1 {
			h.shared.hedgeBudget.AddCredit()
		}
	}
	for _, loser := range h.race.ListRunning() {
		canceled := attemptResult{Attempt: Attempt{Number: h.best.Number, Request: c.req}, endpoint: loser.endpoint, state: loser, outcome: hoststate.Canceled}
		c.recordEndpointResult(&canceled)
	}
}

// isInconclusive reports whether another copy might give a better result than r. A conflict
// counts, because another copy may have caused it.
func (r *attemptResult) isInconclusive() bool {
	return r.Err != nil || r.transient || r.getStatusCode() >= 500 || r.isConflict() || r.mayBeCausedByHedging
}

// isBetterThan prefers a good response, then a failure that forbids a retry, then the longer
// server-requested delay, and then a response to an error.
func (r *attemptResult) isBetterThan(failed *attemptResult) bool {
	switch {
	case !r.isInconclusive():
		return true
	case r.mayBeCausedByHedging != failed.mayBeCausedByHedging:
		return !r.mayBeCausedByHedging
	case r.transient != failed.transient:
		return !r.transient
	case r.delay.getLongest() != failed.delay.getLongest():
		return r.delay.getLongest() > failed.delay.getLongest()
	default:
		return r.Response != nil
	}
}
