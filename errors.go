package retryhttp

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// Error is returned by a call that gave up with no response to return. It
// unwraps to the last failure and, if the context ended the call, also matches
// the context's error and cause. A first error that was never worth retrying
// is returned as it is instead.
type Error struct {
	Attempts int
	Reason   Reason
	// Err is the last failure. If that was a response, it names the status. For
	// [ReasonOutcomeUnknown] it is the failure that may have hidden a success.
	Err error
	// Host is where the last attempt went. It is empty for [Do].
	Host string

	method       string   // empty for Do
	url          *url.URL // to keep out of the text
	contextErr   error    // set if the context ended the call
	contextCause error    // context.Cause of the same
	maybeApplied bool     // the last attempt was a write that may have been applied
	retried      bool     // see retryState
}

// Error names the method and host, but no other part of any URL.
func (e *Error) Error() string {
	attempts := "attempts"
	if e.Attempts == 1 {
		attempts = "attempt"
	}
	text := "retryhttp: "
	if e.method != "" {
		text += httpmsg.RedactText(e.method+" "+e.Host+": ", nil)
	}
	text += fmt.Sprintf("gave up after %d %s (%s): ", e.Attempts, attempts, e.Reason)
	if e.Reason == ReasonOutcomeUnknown {
		text += "the outcome is unknown, as the conflict may be with an earlier attempt: "
	}
	text += httpmsg.RedactText(fmt.Sprint(e.Err), e.url)
	if e.contextErr != nil && !errors.Is(e.Err, e.contextErr) {
		text += ": " + e.contextErr.Error()
	}
	return text
}

// Unwrap returns the last failure.
func (e *Error) Unwrap() error { return e.Err }

// Is matches the error and the cause of a context that ended the call.
func (e *Error) Is(target error) bool {
	switch target {
	case errGivenUp:
		return e.isGiveUp()
	case errRetried:
		return e.isGiveUp() && e.retried
	default:
		return errors.Is(e.contextErr, target) || errors.Is(e.contextCause, target)
	}
}

// Timeout reports whether the last failure was a timeout, or the caller's
// deadline passed.
func (e *Error) Timeout() bool { return classify.IsTimeout(e.Err) || classify.IsTimeout(e.contextErr) }

// Temporary reports what the last failure reports, which makes an Error a [net.Error].
func (e *Error) Temporary() bool {
	return classify.IsTemporary(e.Err) || classify.IsTemporary(e.contextErr)
}

// RetryableError tells the AWS SDK whether its own loop may try again. It is
// false once a [Transport] has given up, unless the request is safe to repeat and
// the Transport could not: its retries were off, or only the SDK can rewind the body.
func (e *Error) RetryableError() bool {
	return !classify.IsPermanent(e.Err) && (!e.isGiveUp() || e.Reason == ReasonNotReplayable && !e.retried)
}

// These match a Transport's Error anywhere in a tree of errors, where errors.As
// would stop at the first Error of any kind.
var (
	errGivenUp = errors.New("a Transport gave up")
	errRetried = errors.New("a Transport gave up after retrying")
)

// isGiveUp reports whether a Transport has decided that trying again is useless or
// unsafe. It has not if its retries were off, if its context ended before any retry,
// or if a download merely has to start over.
func (e *Error) isGiveUp() bool {
	undecided := !e.retried && (e.Reason == ReasonMaxAttempts || e.Reason == ReasonCanceled && !e.maybeApplied)
	return e.method != "" && e.Reason != ReasonNotResumable && !undecided
}

// Permanent marks err as never worth retrying, however deeply it is wrapped
// later and whatever [RetryIf] says. Return it from a function given to [Do],
// or from middleware below the transport. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return classify.MarkPermanent(err)
}

// RetryAfter marks err with the least time to wait before the next attempt, as
// a server does with Retry-After. It does not make err any more retryable.
// RetryAfter(nil, d) is nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return classify.MarkDelay(err, d)
}
