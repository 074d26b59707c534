package retryhttp

import (
	"database/sql"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/retryhttp/retryhttp/internal/classify"
)

// Transient is the default rule for whether another attempt could do better.
// It does not ask whether the request is safe to repeat.
//
// It accepts 408, 425, 429 and 5xx other than 501, 505 and 511. It accepts a 409 to the retry
// of a request with an idempotency key, as the first attempt may still be running. On any error
// status but 401, 403 and 404, an X-Should-Retry or Stripe-Should-Retry header overrules that.
// An error that holds an error response, as those of many SDKs do, is judged by that response.
//
// It accepts every other error except a [Permanent] one, sql.ErrNoRows, a bad
// certificate and, from an HTTP call, an invalid request, corrupt gzip, an unknown
// host or a protocol mismatch. A bad certificate, unknown host or mismatch is
// accepted after all if [Failover] offers another origin, or if a download has
// already shown that the server works.
func Transient(a Attempt) bool {
	if a.Err == nil {
		return a.Response != nil && isTransientResponse(a.Response, a.mayOverlapEarlierAttempt)
	}
	// An error counts as transient unless it is known not to be, because many
	// temporary network errors have no exported type.
	switch resp := classify.FindResponse(a.Err); {
	case classify.IsPermanent(a.Err) || errors.Is(a.Err, sql.ErrNoRows):
		return false
	case resp != nil && resp.StatusCode >= 400:
		return isTransientResponse(resp, false)
	case a.Request == nil && !classify.HasError[*url.Error](a.Err):
		return !classify.IsBadCertificate(a.Err)
	default:
		return resp == nil && !classify.IsBadRequest(a.Err) && (a.Resuming || a.hasOtherOrigins || !classify.IsBadOrigin(a.Err))
	}
}

// Status returns a rule for [RetryIf] or [NotApplied] that accepts a response with any of
// the given codes, or an error that holds one. To retry a status as well as the usual ones,
// use [RetryOnStatus].
func Status(codes ...int) func(Attempt) bool {
	codes = slices.Clone(codes)
	return func(a Attempt) bool {
		resp := a.findResponse()
		return resp != nil && slices.Contains(codes, resp.StatusCode)
	}
}

// isTransient applies RetryIf or Transient, and RetryOnStatus.
func (p *policy) isTransient(a Attempt) bool {
	if classify.IsPermanent(a.Err) {
		return false
	}
	rule := Transient
	if p.retryIf != nil {
		rule = p.retryIf
	}
	return rule(a) || p.hasRetryStatus(a)
}

func (p *policy) hasRetryStatus(a Attempt) bool {
	for code := range p.retryStatuses.iterateNewestFirst() {
		if resp := a.findResponse(); resp != nil && resp.StatusCode == code {
			return true
		}
	}
	return false
}

func isTransientResponse(resp *http.Response, conflictIsTransient bool) bool {
	statusCode := resp.StatusCode
	if statusCode < 400 || statusCode == http.StatusUnauthorized || statusCode == http.StatusForbidden || statusCode == http.StatusNotFound {
		return false
	}
	if shouldRetry, found := classify.ReadShouldRetry(resp); found {
		return shouldRetry
	}
	switch statusCode {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	case http.StatusConflict:
		return conflictIsTransient
	default:
		return isTransientServerError(statusCode)
	}
}

// isTransientServerError reports a 5xx that is about the server's state, and not about the request.
func isTransientServerError(statusCode int) bool {
	return statusCode/100 == 5 && statusCode != http.StatusNotImplemented &&
		statusCode != http.StatusHTTPVersionNotSupported && statusCode != http.StatusNetworkAuthenticationRequired
}
