package retryhttp

import (
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/readahead"
	"github.com/retryhttp/retryhttp/internal/retryheader"
)

// maxRetryInfoBytes is how much of a 429's body is searched for a google.rpc.RetryInfo.
const maxRetryInfoBytes = 16 << 10

// A serverDelay is how long a failed attempt says to wait before the next.
type serverDelay struct {
	// requested is the longest that the server, WaitFor or RetryAfter asked for. It is never shortened.
	requested time.Duration
	// estimated is the time until a spent quota resets, if the server asked for no delay.
	estimated time.Duration
}

func (d serverDelay) getLongest() time.Duration { return max(d.requested, d.estimated) }

// readServerDelay returns the delay that result asks for. A 403 that is not retried may ask for
// one too, which then applies to other calls.
func (p *policy) readServerDelay(result *attemptResult) (delay serverDelay) {
	if !result.transient && result.getStatusCode() != http.StatusForbidden {
		return delay
	}
	if resp := result.findResponse(); resp != nil {
		delay.requested, _ = retryheader.ReadRetryAfter(resp.Header)
		if delay.requested == 0 && result.getStatusCode() == http.StatusTooManyRequests {
			body, _ := readahead.Peek(result.getCaller(), resp, maxRetryInfoBytes)
			delay.requested = retryheader.ParseRetryInfo(body)
		}
		if delay.requested == 0 {
			delay.estimated = retryheader.ReadResetDelay(resp)
		}
	}
	delay.requested = max(delay.requested, classify.GetDelay(result.Err))
	if p.waitFor != nil && result.transient {
		delay.requested = max(delay.requested, p.waitFor(result.Attempt))
	}
	return delay
}
