package retryhttp

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/replay"
	"github.com/retryhttp/retryhttp/internal/resume"
)

// primaryOriginIndex stands for the origin in a request's URL, wherever it is in its failover group.
const primaryOriginIndex = -1

// wrapResumableBody wraps the body of a successful response, if a break in it could be
// resumed or would be reported.
func (c *call) wrapResumableBody(result *attemptResult) {
	p, resp := c.policy, result.Response
	if resp.StatusCode/100 != 2 || resp.Body == http.NoBody {
		return
	}
	config := resume.Config{
		Request:          c.body.NewReplayRequest(c.req),
		NewFetcher:       c.transport.newFetcher,
		Origin:           result.endpoint.Index,
		Resumable:        p.resume && p.maxAttempts > 1 && !c.write.isWrite && httpmsg.GetMethod(c.req) == http.MethodGet && httpmsg.IsResendable(c.req),
		WithoutValidator: p.resumeWithoutValidator,
		ReportsFailures:  p.logger != nil || p.subscribers != nil,
	}
	if !config.Resumable && !config.ReportsFailures {
		return
	}
	if p != c.transport.policy {
		config.NewFetcher = c.transport.bindFetcher(p)
	}
	resume.WrapBody(resp, config)
}

// bindFetcher returns the function that starts a download under p, when a body first breaks.
func (t *Transport) bindFetcher(p *policy) resume.NewFetcherFunc {
	return func(req *http.Request, originIndex int) resume.Fetcher {
		d := &download{originIndex: originIndex}
		d.call = call{transport: t, policy: p, req: req, resumedReq: req, nesting: t.findNesting(req)}
		d.call.nesting.policyDepth = getContextOptions(req.Context()).countItems()
		// If middleware is reading the body from inside a retry above, that retry has been
		// sent already and will not finish the body.
		d.call.nesting.parentRetryCount = 0
		d.call.retry = newRetryState(p, clock.NewCaller(req), 1) // the response that broke is attempt 1
		_ = d.call.selectOrigins()                               // an invalid origin would have failed the first call
		d.setRequest(req)
		return d
	}
}

// A download implements [resume.Fetcher] with the retry loop. It fetches the rest of a broken
// body, one part at a time, and lasts from the first break until the body ends.
type download struct {
	call        call
	result      attemptResult // the latest
	originIndex int           // of the origin that gave the last response
	lastStop    retryDecision // why the last Fetch returned nothing
	// awaitingProgress is set while the current part has made none. If it breaks, the attempt
	// that got it has failed.
	awaitingProgress bool
	attempted        bool // at least one request has gone through the retry loop
}

// setRequest points the call at req. Its host changes when an expired redirect is followed again.
func (d *download) setRequest(req *http.Request) {
	c := &d.call
	hostChanged := hoststate.NewKey(req.URL) != c.picker.GetPrimary().Key
	c.req = req
	c.retry.caller = clock.NewCaller(req)
	if hostChanged {
		c.permits.releaseAll()
		c.permits = permits{}
		d.originIndex = primaryOriginIndex
		d.awaitingProgress = false
		_ = c.selectOrigins()
	}
	d.result.endpoint = c.picker.PinOrigin(d.originIndex)
}

// IsSafeToRepeat judges each hop of a redirect by that hop's own policy.
func (d *download) IsSafeToRepeat(req *http.Request) bool {
	t := d.call.transport
	return t.resolvePolicy(req, new(t.findNesting(req))).isSafeToRepeat(req)
}

// Fetch also returns a failure that is not transient, such as a 403, because package
// resume may then ask in another way. Cause is the break, or nil if the request follows none
// and so needs no wait.
func (d *download) Fetch(req *http.Request, cause error) (resp *http.Response, originIndex int) {
	c := &d.call
	d.setRequest(req)
	c.body.BeginFromGetBody(req)
	defer func() {
		c.body.End(nil)
		c.body = replay.Body{}
	}()

	d.lastStop = retryDecision{}
	if cause == nil {
		c.retry.refundAttempt()
	} else {
		d.lastStop = d.waitAfterBreak(cause)
	}
	if !d.lastStop.stop {
		d.attempted = true
		stop := c.runAttempts(&d.result)
		d.lastStop = retryDecision{}
		if stop != nil {
			d.lastStop = *stop
		}
	}
	resp = c.response
	c.response = nil
	if resp == nil || d.lastStop.stop && d.lastStop.reason != ReasonNotTransient {
		httpmsg.DiscardResponse(resp)
		return nil, 0
	}
	d.lastStop = retryDecision{}
	d.originIndex = d.result.endpoint.Index
	d.awaitingProgress = d.result.succeeded
	return resp, d.originIndex
}

// waitAfterBreak treats a break as a failed attempt, and waits. A break that follows progress
// is no sign of an unhealthy server: its retry needs no permit, and stays at its origin.
// The origin's health is not updated, since the response that broke has been counted there.
func (d *download) waitAfterBreak(cause error) retryDecision {
	c := &d.call
	c.classifyResult(new(d.result.endpoint), nil, nil, cause, &d.result)
	if d.result.timedOut {
		host := c.getOrCreateHost(d.result.endpoint.Key)
		c.connections.RecordResult(&host.connections, time.Now(), health.ConnectionPlan{}, health.ConnectionResult{TimedOut: true})
	}
	plan := health.NewRetryPlan(d.result.delay.getLongest())
	if d.awaitingProgress {
		d.awaitingProgress = false
		c.recordBudgetResult(&d.result)
		plan = c.picker.PickNextOrigin(&c.transport.hosts, time.Now(), &d.result.endpoint, d.result.delay.getLongest())
	}
	decision := c.retry.decideRetry(&d.result, plan, time.Now())
	if decision.stop {
		return decision
	}
	return c.waitBeforeRetry(&d.result, decision)
}

// RecordProgress restarts the attempts and MaxElapsed.
func (d *download) RecordProgress() {
	c := &d.call
	if d.awaitingProgress {
		d.awaitingProgress = false
		c.recordBudgetSuccess()
		c.permits.budget.End()
	}
	c.retry.restartLimits()
}

// Fail's error wraps the break. What failed later is only quoted in its text, because that
// may be a connection's io.EOF, and errors.Is must not take it for the end of the body.
func (d *download) Fail(cause, laterErr error) error {
	c, decision := &d.call, d.lastStop
	c.retry.caller = clock.NewCaller(c.resumedReq)
	switch {
	case c.retry.caller.Err() != nil || d.result.canceled:
		decision = newStopDecision(ReasonCanceled)
	case laterErr != nil || !decision.stop || decision.reason == ReasonNotTransient && d.attempted:
		decision = newStopDecision(ReasonNotResumable)
	}
	if laterErr == nil && decision.err != nil {
		laterErr = decision.err
	} else if laterErr == nil && d.attempted {
		laterErr = d.result.toError()
	}
	result := attemptResult{
		Attempt:  Attempt{Number: c.retry.attempts, Request: c.resumedReq, Err: cause, Resuming: true},
		endpoint: d.result.endpoint,
	}
	if laterErr != nil && !errors.Is(laterErr, cause) {
		result.Err = fmt.Errorf("%w; then: %s", cause, laterErr.Error())
	}
	c.retry.announceStop(&result, decision)
	if c.retry.retried {
		c.transport.counters.countStop(&result, decision, c.retry.caller)
	} else if decision.reason == ReasonNotResumable || decision.reason == ReasonCanceled || c.retry.isSelfExplanatory(cause, decision.reason) {
		return cause // no resume was begun, so the caller gets what the base gave
	}
	return c.retry.newError(&result, decision.reason, result.Err)
}

// End releases what the call holds.
func (d *download) End(finished bool) {
	c := &d.call
	if finished && d.awaitingProgress {
		c.recordBudgetSuccess()
	}
	c.releaseResources()
	if finished && d.attempted {
		c.retry.caller = clock.NewCaller(c.resumedReq)
		c.reportRecovery(&d.result)
	}
}
