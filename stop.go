package retryhttp

import (
	"context"
	"errors"

	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// reportStop reports the end of a call that failed. It returns the call's error, which is
// nil if the caller should get the response.
func (s *retryState) reportStop(result *attemptResult, decision retryDecision) error {
	if result.Response == nil && result.Err == nil {
		result.Err = decision.err // nothing was sent
	}
	s.announceStop(result, decision)
	switch {
	case decision.err != nil:
		return s.newError(result, decision.reason, decision.err)
	case result.Err == nil && decision.reason != ReasonCanceled:
		return nil
	case s.attempts == 1 && !s.retried && result.Err != nil && s.isSelfExplanatory(result.Err, decision.reason):
		return result.Err
	default:
		return s.newError(result, decision.reason, result.toError())
	}
}

// announceStop emits the stop, and tells any [WrapHandler] above if retrying is useless.
func (s *retryState) announceStop(result *attemptResult, decision retryDecision) {
	retriesAreOff := decision.reason == ReasonMaxAttempts && !s.retried
	mustStartOver := decision.reason == ReasonNotResumable
	if isFailedCall(result, decision, s.caller) && !retriesAreOff && !mustStartOver || isToldNotToRetry(result) {
		callctx.SetGiveUpFlag(s.caller.Context)
	}
	s.emitEvent(EventStop, decision.reason, result, decision.delay)
}

// isFailedCall reports a stop after a transient failure, a rejection or the caller's deadline.
// A failure that was never worth retrying is none, and nor is a cancellation.
func isFailedCall(result *attemptResult, decision retryDecision, caller clock.Caller) bool {
	switch decision.reason {
	case ReasonNotTransient:
		return false
	case ReasonCanceled:
		return caller.Remaining() <= 0
	case ReasonAlreadyRetried:
		return result.transient
	default:
		return true
	}
}

func isToldNotToRetry(result *attemptResult) bool {
	resp := result.findResponse()
	if resp == nil {
		return false
	}
	shouldRetry, found := classify.ReadShouldRetry(resp)
	return found && !shouldRetry
}

// isSelfExplanatory reports whether a first error says all that an Error around it would.
func (s *retryState) isSelfExplanatory(err error, reason Reason) bool {
	if reason != ReasonCanceled {
		return reason == ReasonNotTransient || reason == ReasonAlreadyRetried
	}
	// Request.Cancel is left out here, as it has no error of its own to add.
	contextErr := clock.Caller{Context: s.caller.Context}.Err()
	return contextErr == nil || errors.Is(err, contextErr)
}

func (s *retryState) newError(result *attemptResult, reason Reason, failure error) *Error {
	err := &Error{Attempts: s.attempts, Reason: reason, Err: failure, Host: result.endpoint.Host, maybeApplied: result.maybeApplied, retried: s.retried}
	if reason == ReasonCanceled {
		err.contextErr = s.caller.Err()
		err.contextCause = context.Cause(s.caller.Context)
	}
	if err.Err == nil {
		err.Err = err.contextErr
	}
	if result.Request != nil {
		err.method = httpmsg.GetMethod(result.Request)
		err.url = result.Request.URL
	}
	return err
}
