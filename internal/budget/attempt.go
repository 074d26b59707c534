package budget

import (
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

// A failure is how an attempt failed.
type failure struct {
	outcome     hoststate.Outcome
	serverDelay time.Duration
}

// isRateLimit reports whether the server said that the failure was a rate limit.
func (f failure) isRateLimit() bool { return f.outcome == hoststate.RateLimited || f.serverDelay > 0 }

// isTimeout reports whether the server may still be doing the attempt's work.
func (f failure) isTimeout() bool { return f.outcome == hoststate.Timeout }

// An attempt is one send of a call.
type attempt struct {
	req          *http.Request
	fingerprints []fingerprint // nil until they are needed
	number       int           // one more than the failures before it
	sendTime     time.Time     // zero if no other call was failing then
	failure      failure       // the call's latest
	settled      bool          // it has ended, or has been counted as a success
}

// settle marks a, which may be nil, as settled.
func (a *attempt) settle() (wasSettled bool) {
	if a == nil {
		return false
	}
	wasSettled = a.settled
	a.settled = true
	return wasSettled
}

// A request is what the budget knows about a call that has failed.
type request struct {
	attempt     // the last that failed
	failureTime time.Time
	renewalTime time.Time // of the last renewIfThrottled, or else the first failure
	firstQueued time.Time // zero until the call has had to wait
	// maxBacklog is the most failing calls at which a bare 503 may be renewed. Zero means any number.
	maxBacklog int
	isPaced    bool // the call is part of a job that waits for a rate limit
}

type (
	waiter = admission.Waiter[request]
	queue  = admission.Queue[request]
)
