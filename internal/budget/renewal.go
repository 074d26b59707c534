package budget

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

const (
	// retrySuccessMemory is how long a successful retry shows that the limit admits retries.
	retrySuccessMemory = time.Minute
	// A call that is rejected this often, while others pass, may never be accepted.
	maxRenewedAttempts = 16
	// If calls with its path and credential pass, it is more likely just large, and gets these limits.
	maxLargeCallAttempts, maxLargeCallTime = 1000, 20 * time.Minute
	// A backlog has not grown if it gained at most this fraction, plus initialTokens.
	backlogToleranceDivisor = 8
)

// renewIfThrottled implements [Session.RenewIfThrottled]. A bare 503 may be a rate limit
// or a fault, so it counts only while retries succeed and the backlog does not grow.
func (s *state) renewIfThrottled(now time.Time, w *waiter) (renewed bool) {
	call := &w.Request
	retriesSucceed := now.Sub(s.lastRetrySuccess) < retrySuccessMemory
	backlogStable := call.maxBacklog == 0 || s.failingCalls <= call.maxBacklog
	explicitLimit := call.failure.isRateLimit() && (s.failingCalls > 1 || retriesSucceed)
	implicitLimit := call.failure.outcome == hoststate.Unavailable && retriesSucceed && backlogStable
	if !explicitLimit && !implicitLimit {
		return false
	}
	lastSimilarSuccess := s.getLastSimilarSuccess(w)
	othersPass := call.number < maxRenewedAttempts && lastSimilarSuccess.After(call.renewalTime)
	smallerCallsPass := call.failure.isRateLimit() && retriesSucceed && s.lastSuccess.After(call.renewalTime) &&
		s.outliers.hasSameRouteSucceeded(call.fingerprints, call.renewalTime) &&
		call.number < maxLargeCallAttempts && now.Sub(lastSimilarSuccess) < maxLargeCallTime
	if !othersPass && !smallerCallsPass {
		return false
	}
	call.renewalTime = now
	call.maxBacklog = min(s.failingCalls+s.failingCalls/backlogToleranceDivisor+initialTokens, maxQueueLength/2)
	return true
}
