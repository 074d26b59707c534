package retryhttp

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/attempt"
	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/readahead"
	"github.com/retryhttp/retryhttp/internal/replay"
)

// An Attempt is the result of one try: a Response or an Err, never both. For
// [Do], Request and Response are nil.
type Attempt struct {
	Number int // counted from 1
	// Request is the caller's, even if [Failover] sent the attempt elsewhere, or the
	// attempt asked for the rest of a download.
	Request  *http.Request
	Response *http.Response
	Err      error
	// Resuming is true for a response body that broke, and for the attempts to finish it.
	Resuming bool

	hasOtherOrigins bool
	// mayOverlapEarlierAttempt says that the request has an idempotency key, and that the
	// server may still be running an earlier attempt.
	mayOverlapEarlierAttempt bool
}

// findResponse returns a's response, or the one that its error holds, or nil.
func (a Attempt) findResponse() *http.Response {
	if a.Response != nil {
		return a.Response
	}
	return classify.FindResponse(a.Err)
}

// An attemptResult is an attempt and all that the retry decision needs to know about it.
// Only a hedged attempt changes it after classifyResult has filled it.
type attemptResult struct {
	Attempt
	endpoint health.Endpoint
	state    *attemptState // nil if the caller's own request was sent
	delay    serverDelay
	outcome  hoststate.Outcome

	succeeded      bool
	transient      bool
	timedOut       bool
	canceled       bool // through the base, and not through the caller's context
	alreadyRetried bool // by a Transport below
	maybeApplied   bool // repeating it might apply a write twice
	bodyLost       bool // the request body cannot be sent again

	mayBeCausedByHedging bool // it is a hedge's 4xx, which the original may not get
}

// getStatusCode returns 0 if there is no response.
func (r *attemptResult) getStatusCode() int {
	if r.Response == nil {
		return 0
	}
	return r.Response.StatusCode
}

// toError returns the attempt's error or, for a response, an error that names its status.
func (r *attemptResult) toError() error {
	if r.Response != nil {
		return fmt.Errorf("status %d", r.Response.StatusCode)
	}
	return r.Err
}

func (r *attemptResult) isConflict() bool {
	return r.getStatusCode() == http.StatusConflict || r.getStatusCode() == http.StatusPreconditionFailed
}

// classifyResult takes ownership of what the base returned for an attempt at endpoint, and classifies it into result.
// The loop passes its large structs by pointer, as copying them is a large part of the cost of a success.
func (c *call) classifyResult(endpoint *health.Endpoint, state *attemptState, resp *http.Response, err error, result *attemptResult) {
	c.response = resp
	*result = attemptResult{}
	result.Number = c.retry.attempts
	result.Request = c.req
	result.Response, result.Err = resp, err
	result.hasOtherOrigins = c.picker.HasOtherOrigins()
	if c.resumedReq != nil {
		result.Request = c.resumedReq
		result.Resuming = true
	}
	result.endpoint = *endpoint
	result.state = state
	if err != nil || resp.StatusCode >= 400 || c.policy.mayRetrySuccess() && !httpmsg.IsUpgraded(resp) {
		c.applyRetryRule(result)
	}
	if result.Err == nil && resp.StatusCode < 400 && !result.transient {
		result.succeeded = true
		result.outcome = hoststate.Success
		return
	}
	c.lookup = hostLookup{} // the entry may have expired during the attempt, or the read of a download
	result.timedOut = result.Err != nil && (classify.IsTimeout(result.Err) || c.retry.caller.Remaining() <= 0)
	result.outcome = classifyOutcome(result, c.retry.caller.Err() != nil)
	_, result.alreadyRetried = findNestedGiveUp(result.Attempt, c.transport)
	result.maybeApplied = c.write.recordFailure(c.policy, c.req, result)
	result.bodyLost = !c.body.IsReplayable()
}

// applyRetryRule decides whether result is transient, and reads the delay that it asks for.
func (c *call) applyRetryRule(result *attemptResult) {
	switch bodyErr := c.body.GetReadError(); {
	case result.Err != nil && bodyErr != nil:
		// By its type, an error of the caller's reader may look like the network's.
		if !errors.Is(result.Err, bodyErr) {
			result.Err = bodyErr
		}
		result.transient = bodyErr == replay.ErrNotReplayable
		return
	case result.Err != nil && classify.IsCanceled(result.Err) && !classify.IsTimeout(result.Err):
		result.canceled = true
		return
	case result.Err == attempt.ErrNoResponse:
		return
	}
	result.mayOverlapEarlierAttempt = c.write.mayOverlapEarlierAttempt(c.req)
	result.transient = c.policy.isTransient(result.Attempt)
	if !result.transient {
		c.failIfPeekBroke(result)
	}
	result.delay = c.policy.readServerDelay(result)
}

// failIfPeekBroke replaces a successful response with its read error, if its body broke
// while a rule was peeking at it. A write keeps its response, which shows that it was applied.
func (c *call) failIfPeekBroke(result *attemptResult) {
	if result.Response == nil || result.Response.StatusCode >= 400 || c.write.isWrite {
		return
	}
	readErr := readahead.GetReadError(result.Response)
	if readErr == nil {
		return
	}
	httpmsg.DiscardResponse(result.Response)
	c.response = nil
	result.Response, result.Err = nil, readErr
	result.transient = c.policy.isTransient(result.Attempt)
}

// classifyOutcome says what an attempt that did not succeed showed about its host.
func classifyOutcome(result *attemptResult, callerDone bool) hoststate.Outcome {
	switch statusCode := result.getStatusCode(); {
	case result.timedOut, statusCode == http.StatusGatewayTimeout:
		return hoststate.Timeout
	case result.Err != nil && (callerDone || !result.transient):
		return hoststate.Canceled
	case statusCode == http.StatusServiceUnavailable:
		return hoststate.Unavailable
	case result.Err != nil, isTransientServerError(statusCode):
		return hoststate.Failure
	case statusCode == http.StatusTooManyRequests, statusCode >= 400 && result.delay.getLongest() > 0:
		return hoststate.RateLimited
	default:
		return hoststate.Success
	}
}
