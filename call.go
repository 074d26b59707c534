package retryhttp

import (
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/readahead"
	"github.com/retryhttp/retryhttp/internal/replay"
)

// A call is one request on its way through a Transport. It is for one goroutine, and
// stays on the stack unless it is stored or captured, so a success allocates nothing here.
type call struct {
	transport *Transport
	policy    *policy
	nesting   nesting
	req       *http.Request // what each attempt is a copy of
	// resumedReq is the caller's request if req asks for the rest of its response, and otherwise nil.
	resumedReq *http.Request

	retry       retryState
	write       writeState
	body        replay.Body
	picker      health.Picker
	connections health.ConnectionTracker
	permits     permits
	lookup      hostLookup
	isHedgeable bool // the first attempt could be hedged, and the body can be read by several copies

	// response is the latest one. The call owns it, and closes it unless it is given away.
	response *http.Response
	// fallback is an earlier result whose response is whole in memory, or nil. The caller
	// gets it if its deadline passes during a retry.
	fallback *attemptResult
}

// beginCall sets up the call's state. It returns a stop if no attempt may be made.
func (c *call) beginCall() (stop *retryDecision) {
	c.retry = newRetryState(c.policy, clock.NewCaller(c.req), c.nesting.parentRetryCount)
	c.write.isWrite = !c.policy.isSafeToRepeat(c.req)
	c.body.Begin(c.req, c.policy.getRecordingLimits(c.nesting.isInsideRetry()))
	if err := c.req.Context().Err(); err != nil {
		return &retryDecision{stop: true, err: err}
	}
	if err := c.selectOrigins(); err != nil {
		return &retryDecision{stop: true, err: err}
	}
	return c.write.addToWriteLog(c.policy, c.req, c.nesting.scope.WriteLog)
}

// runAttempts is the retry loop. Result holds the latest attempt's, and is zero before
// the first. The loop returns nil after a success, or else the decision to stop.
func (c *call) runAttempts(result *attemptResult) (stop *retryDecision) {
	var endpoint health.Endpoint
	for {
		stop = c.admitAttempt(&endpoint, result)
		if stop != nil {
			return stop
		}
		req, stop := c.prepareRequest(&endpoint, result)
		if stop != nil {
			return stop
		}
		c.sendAttempt(req, &endpoint, result)
		c.recordResult(result)
		if result.succeeded {
			return nil
		}
		decision := c.planRetry(result)
		if !decision.stop {
			decision = c.waitBeforeRetry(result, decision)
		}
		if decision.stop {
			return new(decision)
		}
	}
}

// planRetry chooses the next origin, gathers what the hosts allow, and asks retryState whether to retry result.
func (c *call) planRetry(result *attemptResult) retryDecision {
	if c.nesting.isInsideRetry() {
		return newStopDecision(ReasonMaxAttempts)
	}
	now := time.Now()
	var plan health.RetryPlan
	if result.transient {
		c.renewLimitsIfThrottled(result, now)
		delay := result.delay.getLongest()
		if c.permits.rateLimit.verifiesReset {
			delay = result.delay.requested
		}
		plan = c.picker.PickNextOrigin(&c.transport.hosts, now, &result.endpoint, delay)
		plan.SkipsBackoff = plan.SkipsBackoff || c.permits.rateLimit.verifiesReset
	}
	decision := c.retry.decideRetry(result, plan, now)
	if !decision.stop && c.policy.circuitBreaker && c.picker.AreAllOriginsDown(&c.transport.hosts) && !c.isRecoveringFromOverload(result.endpoint.Key) {
		return c.retry.rejectAttempt(ReasonCircuitOpen, nil)
	}
	return decision
}

// waitBeforeRetry frees the failed attempt's connection, and sleeps for the decision's
// delay. It returns the decision, or a stop. The failed response stays readable.
func (c *call) waitBeforeRetry(result *attemptResult, decision retryDecision) retryDecision {
	startTime := time.Now() // the drain counts towards the delay
	resp := result.Response
	isWhole := resp == nil || readahead.Drain(c.retry.caller, resp)
	if err := c.body.Reserve(isWhole); err != nil {
		return newStopDecision(ReasonNotReplayable)
	}
	// Closing a response that is not whole in memory loses the rest of it. That is only
	// done now if the retry is certain to replace it.
	if resp != nil && (isWhole || c.reserveRetry()) {
		readahead.CloseSource(resp)
	}
	if resp != nil && isWhole && c.mayReturnEarlierResponse() {
		c.fallback = new(*result)
		c.response = nil
	}
	defer c.countWaitingCall(result.endpoint.Key, decision.reason).Add(-1)
	c.lookup = hostLookup{} // an entry may be replaced during the wait
	return c.retry.sleepBeforeRetry(result, decision, startTime)
}

// mayReturnEarlierResponse is false for a request that changes something, because a
// later attempt may have been applied.
func (c *call) mayReturnEarlierResponse() bool {
	return classify.IsReadOnly(c.req) && !c.write.isWrite && c.resumedReq == nil && c.retry.caller.Remaining() != clock.Forever
}

// finishSuccess returns the response of a call that succeeded.
func (c *call) finishSuccess(result *attemptResult) *http.Response {
	c.restoreResponseRequest(result)
	if !c.nesting.isInsideRetry() {
		if result.Number > 1 {
			c.reportRecovery(result)
		}
		c.wrapResumableBody(result)
	}
	return c.releaseResponse(result.Response)
}

// finishFailure ends a call that failed, with its last response if it can.
func (c *call) finishFailure(result *attemptResult, decision retryDecision) (*http.Response, error) {
	if decision.reason == "" {
		return nil, decision.err // the request was invalid or already canceled
	}
	if c.fallback != nil && result.Response == nil && c.retry.caller.Remaining() <= 0 {
		result, decision = c.fallback, newStopDecision(ReasonDeadline)
	}
	c.restoreResponseRequest(result)
	if result.maybeApplied {
		c.nesting.reportFailedWrite()
	}
	if c.nesting.isInsideRetry() && result.Number > 0 {
		// The Transport above decides and reports. It must not repeat a write that may have been applied.
		if result.Response != nil && result.maybeApplied {
			c.markGiveUp(result.Response)
		}
		return c.releaseResponse(result.Response), result.Err
	}
	if c.write.isAmbiguousConflict(result) && decision.reason != ReasonCanceled {
		decision = retryDecision{stop: true, reason: ReasonOutcomeUnknown, err: c.write.ambiguousErr}
	}
	if result.Number == 0 {
		*result = c.newUnsentResult()
	}
	c.transport.counters.countStop(result, decision, c.retry.caller)
	if err := c.retry.reportStop(result, decision); err != nil {
		return nil, err
	}
	if c.retry.retried || decision.reason == ReasonNotIdempotent {
		c.markGiveUp(result.Response)
	}
	return c.releaseResponse(result.Response), nil
}

// newUnsentResult stands for the result of a call that has made no attempt.
func (c *call) newUnsentResult() attemptResult {
	return attemptResult{Attempt: Attempt{Request: c.req}, endpoint: health.NewEndpoint(c.req.URL)}
}

// markGiveUp tells any Transport or Do above that the call has given up on resp.
func (c *call) markGiveUp(resp *http.Response) {
	giveUp := callctx.GiveUp{Retried: c.retry.retried}
	// The Transport above may be this same one, which must then not ignore the value.
	if c.nesting.parentAttempt == nil {
		giveUp.Transport = c.transport
	}
	callctx.MarkResponse(resp, c.retry.attempts, giveUp)
}

// releaseResponse gives resp, which may be nil, to the caller.
func (c *call) releaseResponse(resp *http.Response) *http.Response {
	c.response = nil
	c.body.End(resp)
	c.body = replay.Body{}
	return resp
}

// releaseResources runs on every path out of a call, a panic included.
func (c *call) releaseResources() {
	httpmsg.DiscardResponse(c.response)
	c.body.End(nil)
	c.permits.releaseAll()
	c.write.settleWriteLog()
}
