package retryhttp

import (
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/attempt"
	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/latency"
)

// An attemptPlan is where and how one attempt is sent. If all but its endpoint is zero,
// nothing about the request has to change.
type attemptPlan struct {
	endpoint       health.Endpoint
	settings       attempt.Settings
	connectionPlan health.ConnectionPlan
	originSend     *health.Send // nil unless the call has other origins
}

// An attemptState is an attempt that has its own copy of the request.
type attemptState struct {
	attempt.Attempt
	attemptPlan
	base          http.RoundTripper
	sendTime      time.Time
	description   callctx.Attempt // for any Transport below
	mayChangeConn bool            // net/http can resend the request if its connection is closed unused
}

// sendAttempt sends req to endpoint, once or with hedges, and classifies what it gets into result.
func (c *call) sendAttempt(req *http.Request, endpoint *health.Endpoint, result *attemptResult) {
	c.retry.recordAttempt()
	c.write.recordAttempt()
	if shared := c.findGroupHost(); shared != nil {
		if !c.retry.retried && c.retry.caller.Remaining() != clock.Forever {
			c.retry.limitWaitsInOutage(c.picker.GetOutageDuration(&c.transport.hosts))
		}
		c.permits.budget.RecordSend(&shared.budget, c.req)
	}
	if c.mayHedge() {
		*result = c.sendHedged(req, *endpoint)
		return
	}
	var plan attemptPlan
	c.planAttempt(endpoint, &plan)
	if c.canSendUnchanged(req, &plan) {
		resp, err := attempt.RoundTrip(c.nesting.base, req)
		c.classifyResult(endpoint, nil, resp, err, result)
		return
	}
	state := c.newAttemptState(req, &plan)
	resp, err := state.Run()
	if plan.originSend != nil && err == nil && resp.StatusCode < 400 {
		c.recordLatency(state.sendTime)
	}
	c.classifyResult(endpoint, state, resp, err, result)
}

// planAttempt applies the policy and the health of endpoint to the zero plan of an attempt that is about to be sent.
func (c *call) planAttempt(endpoint *health.Endpoint, plan *attemptPlan) {
	plan.endpoint = *endpoint
	plan.settings.Timeout = c.policy.attemptTimeout
	plan.settings.Stall = c.policy.stallTimeout
	plan.settings.Write = c.write.isWrite
	plan.settings.Trace = c.write.log != nil
	if !c.write.isWrite && c.resumedReq == nil {
		plan.settings.Buffer = c.policy.bufferResponse
	}
	if plan.settings.Timeout == 0 && c.resumedReq != nil {
		plan.settings.Timeout = c.policy.stallTimeout // the caller's Read is waiting for this attempt
	}
	if c.picker.HasOtherOrigins() {
		record := &c.getOrCreateHost(c.picker.GetGroupKey()).latency
		overdueTime := health.ComputeOverdueTime(record, latency.NewRoute(c.req), c.retry.caller.Remaining())
		plan.originSend = c.getOrCreateHost(endpoint.Key).origin.RecordSend(time.Now(), overdueTime)
	}
	if host := c.findHost(endpoint.Key); host != nil {
		plan.connectionPlan = c.connections.PlanAttempt(&host.connections, time.Now())
		// Connection: close would refuse the upgrade.
		plan.connectionPlan.CloseAfter = plan.connectionPlan.CloseAfter && !httpmsg.RequestsUpgrade(c.req)
		plan.settings.Trace = plan.settings.Trace || plan.connectionPlan.CloseAfter
	}
}

// canSendUnchanged reports whether the base can be given the caller's own request.
func (c *call) canSendUnchanged(req *http.Request, plan *attemptPlan) bool {
	return c.retry.attempts == 1 && req == c.req &&
		plan.settings == attempt.Settings{} && plan.connectionPlan == health.ConnectionPlan{} && plan.originSend == nil &&
		c.body.CanUseOriginal() && !c.nesting.needsOwnContext && !c.holdsPermit() && !c.policy.circuitBreaker
}

// newAttemptState copies req for one attempt.
func (c *call) newAttemptState(req *http.Request, plan *attemptPlan) *attemptState {
	state := &attemptState{attemptPlan: *plan, base: c.nesting.base, sendTime: time.Now()}
	state.mayChangeConn = !c.write.isWrite && httpmsg.IsResendable(req) && req.Trailer == nil
	var takeEvicted func(net.Conn) bool
	if evictor := plan.connectionPlan.Evictor; evictor != nil && state.mayChangeConn {
		takeEvicted = evictor.TakeEvicted
	}
	c.describeAttempt(&state.description, &state.Request)
	ctx := callctx.WithAttempt(c.req.Context(), c.retry.attempts, &state.description)
	state.Prepare(ctx, req, plan.settings, takeEvicted)
	if c.retry.attempts > 1 {
		// What middleware below adds to one retry must not reach the next.
		state.Request.Header = state.Request.Header.Clone()
	}
	state.Request.Close = req.Close || plan.connectionPlan.CloseAfter
	plan.endpoint.RewriteRequest(&state.Request)
	c.body.Attach(&state.Request)
	return state
}

// describeAttempt fills in what a Transport below needs to know about req.
func (c *call) describeAttempt(description *callctx.Attempt, req *http.Request) {
	description.Request = req
	description.PolicyDepth = c.nesting.policyDepth
	description.Idempotent = c.nesting.isIdempotentByContext(c.policy)
	description.InsideDefault = c.nesting.insideDefault
	if c.holdsPermit() {
		description.PermitHolder = c.transport
	} else if parent := c.nesting.parentAttempt; parent != nil {
		description.PermitHolder = parent.PermitHolder
	}
}

// Run sends the attempt. It is exported only for the race between hedged copies.
func (s *attemptState) Run() (*http.Response, error) {
	s.description.InFlight.Store(true)
	defer s.description.InFlight.Store(false)
	return s.Send(s.base, outranksTimeout)
}

// outranksTimeout reports whether err, which came as the attempt timed out, says something
// that must not be lost: that nothing may be retried, or that a Transport below has retried.
func outranksTimeout(err error) bool {
	nestedErr, found := errors.AsType[*Error](err)
	return classify.IsPermanent(err) || found && nestedErr.Attempts > 1
}

// recordLatency adds the time since sendTime to the latency record of the call's route.
func (c *call) recordLatency(sendTime time.Time) {
	shared := c.getOrCreateHost(c.picker.GetGroupKey())
	shared.latency.AddSample(latency.NewRoute(c.req), time.Since(sendTime))
}

// restoreResponseRequest puts the caller's request back in the response. The attempt's copy
// stays if it has another origin or attempt number, with a context that outlives the attempt.
func (c *call) restoreResponseRequest(result *attemptResult) {
	resp, state := result.Response, result.state
	switch {
	case resp == nil || state == nil:
	case resp.Request == &state.Request && result.Number == 1 && c.nesting.scope.Number <= 1 && state.Request.URL == c.req.URL:
		resp.Request = c.req
	case state.Cancelable() && resp.Request.Context() == state.Request.Context():
		resp.Request = resp.Request.WithContext(callctx.WithAttempt(c.req.Context(), result.Number, new(callctx.Attempt)))
	}
}
