package retryhttp

import (
	"errors"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/readahead"
	"github.com/retryhttp/retryhttp/internal/replay"
)

var (
	errPreparedNilURL    = errors.New("PrepareRetry set the URL to nil")
	errPreparedKey       = errors.New("PrepareRetry changed the idempotency key, so the retry could apply the write twice")
	errPreparedDowngrade = errors.New("PrepareRetry changed an https URL to another scheme")
)

// prepareRequest returns the request for the next attempt, with its body rewound. It updates
// endpoint if PrepareRetry changes the origin. It closes the previous response only once
// nothing more can stop the retry.
func (c *call) prepareRequest(endpoint *health.Endpoint, previous *attemptResult) (*http.Request, *retryDecision) {
	if !c.retry.retried {
		return c.req, nil
	}
	switch err := c.body.Prepare(c.retry.caller.Context); {
	case err == replay.ErrNotReplayable:
		return nil, new(newStopDecision(ReasonNotReplayable))
	case err != nil && c.retry.caller.Err() != nil:
		return nil, new(newStopDecision(ReasonCanceled))
	case err != nil:
		return nil, &retryDecision{stop: true, reason: ReasonNotReplayable, err: err}
	}
	req := c.req
	if c.policy.prepareRetry != nil {
		if c.response != nil {
			readahead.CloseSource(c.response) // the function may need its connection
		}
		admittedKey := endpoint.Key
		var err error
		req, err = c.runPrepareRetry(endpoint, previous.Attempt)
		if err != nil {
			return nil, &retryDecision{stop: true, reason: ReasonPrepareFailed, err: err}
		}
		if endpoint.Key != admittedKey {
			stop := c.readmitAttempt(endpoint, previous)
			if stop != nil {
				return nil, stop
			}
		}
	}
	httpmsg.DiscardResponse(c.response)
	c.response = nil
	c.transport.counters.retries.Add(1)
	c.retry.emitEvent(EventSend, c.retry.lastWaitReason, previous, 0)
	return req, nil
}

// runPrepareRetry returns a copy of the request with the URL and headers that the user's function chose.
func (c *call) runPrepareRetry(endpoint *health.Endpoint, previous Attempt) (*http.Request, error) {
	// The function's own requests are nested in the retry, as those of middleware below are.
	description := new(callctx.Attempt)
	next := c.req.Clone(callctx.WithAttempt(c.req.Context(), c.retry.attempts+1, description))
	next.Body = http.NoBody // reading the real one would take bytes from the retry
	if next.Header == nil {
		next.Header = http.Header{}
	}
	endpoint.RewriteRequest(next)
	c.describeAttempt(description, next)
	hostBefore := next.Host

	description.InFlight.Store(true)
	defer description.InFlight.Store(false)
	if err := c.policy.prepareRetry(next, previous); err != nil {
		return nil, err
	}
	switch {
	case next.URL == nil:
		return nil, errPreparedNilURL
	case health.IsDowngrade(c.picker.GetPrimary().Key.Scheme, next.URL.Scheme):
		return nil, errPreparedDowngrade
	case hasDifferentIdempotencyKey(c.req, next):
		return nil, errPreparedKey
	}
	prepared := *c.req
	prepared.URL, prepared.Host, prepared.Header = next.URL, next.Host, next.Header
	if hoststate.NewKey(next.URL) != endpoint.Key {
		endpoint.Key, endpoint.Host = hoststate.NewKey(next.URL), next.URL.Host
		if next.Host == hostBefore {
			prepared.Host = next.URL.Host
		}
	}
	return &prepared, nil
}

// hasDifferentIdempotencyKey is false if original has no key.
func hasDifferentIdempotencyKey(original, prepared *http.Request) bool {
	originalKey, _ := classify.GetIdempotencyKey(original)
	preparedKey, _ := classify.GetIdempotencyKey(prepared)
	return originalKey != "" && preparedKey != originalKey
}
