// Package resume owns the response body that the caller reads, and completes it from
// further responses if it breaks. The caller reads the bytes of one response or gets
// an error.
//
// The technique is the conditional range request of RFC 9110 (Range with If-Range). It
// differs in that a validator alone is not trusted, because servers reuse validators
// and a base transport may decrypt or decode bodies. Three rules apply:
//
//  1. A body is resumed only if its response has a validator (validator.go), or the
//     user has declared the content static.
//  2. The validators, the status, the length and the encoding of each further response
//     must match those of the first (accept.go).
//  3. Bytes that were already delivered are fetched again and compared (verifier.go):
//     an overlap of a few KiB for a range, the whole prefix otherwise.
//
// A response that supplies some of the body is called a part. [WrapBody] installs a
// resumableBody, which passes the first part through and hashes it. When that part
// breaks, a download takes over and repeats these steps: build a resumeRequest, send it
// with the [Fetcher], accept the response, verify its bytes, and deliver the rest of
// it. The Fetcher owns retries, waits and events; this package has none.
package resume

import (
	"net/http"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// NewFetcherFunc creates the Fetcher of a body when that body first breaks. It receives
// [Config.Request] and [Config.Origin].
type NewFetcherFunc func(req *http.Request, origin int) Fetcher

// A Fetcher sends the requests of one download, and decides how long to keep trying.
// Its methods are never called concurrently.
type Fetcher interface {
	// Fetch sends req with retries, and returns the first response that is not
	// retryable, with the origin that sent it. It returns nil if it has given up.
	// A non-nil cause is the error that broke the previous part, and costs an attempt
	// and a wait.
	Fetch(req *http.Request, cause error) (resp *http.Response, origin int)
	// IsSafeToRepeat reports whether req may be sent to renew an expired redirect.
	IsSafeToRepeat(req *http.Request) bool
	// RecordProgress reports that the current part has supplied enough new bytes to
	// reset the retry limits.
	RecordProgress()
	// Fail reports that the body ends with the error cause, and returns the error for
	// the caller. A non-nil rejection is the reason why the last response was unusable.
	Fail(cause, rejection error) error
	// End is called last, exactly once. Finished is true if every byte was delivered.
	End(finished bool)
}

// Config says how WrapBody treats one response.
type Config struct {
	// Request is the caller's request.
	Request *http.Request
	// NewFetcher is called at most once, and only if the body breaks.
	NewFetcher NewFetcherFunc
	// Origin identifies the server that sent the response. It is only compared for equality.
	Origin int
	// Resumable is true if the policy permits sending Request again.
	Resumable bool
	// WithoutValidator is true if the user has declared the content static.
	WithoutValidator bool
	// ReportsFailures is true if the Fetcher must be notified of a body that fails,
	// even one that cannot be resumed.
	ReportsFailures bool
}

// WrapBody replaces resp.Body if a break in it could be resumed or must be reported.
// Otherwise it changes nothing and does not allocate. The status of resp must be 2xx.
func WrapBody(resp *http.Response, config Config) {
	canResume := config.Resumable && (config.WithoutValidator || hasValidatorHeader(resp.Header))
	// A new subscription to an event stream would skip the events sent during the break.
	if canResume && getContentLength(resp) == unknown && httpmsg.IsEventStream(resp) {
		canResume = false
	}
	if !canResume && !config.ReportsFailures {
		return
	}
	body := &resumableBody{source: resp.Body, response: resp, config: config}
	if canResume {
		body.state = stateRecording
		body.metadata.readResponse(resp)
	}
	resp.Body = body
}
