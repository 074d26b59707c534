package ratelimit

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// minReserveShare of a quota that refills steadily is kept unused, unless it would take longer
	// than maxReserveTime to refill. A reserve absorbs wrong guesses, and delays a job only once.
	minReserveShare, maxReserveTime = 1.0 / 16, 15 * time.Second
	// After a rejection with tokens left, reserveMargin times as many are kept unused.
	reserveMargin = 1.5
	// Other clients can raise the price of an attempt without limit, but it never needs more than
	// maxNeedShare of the quota on their account.
	maxNeedShare = 1.0 / 4
	// The first attempt after a reset waits for at most maxResetLagShare of a window.
	maxResetLagShare = 1.0 / 50
)

// A quotaIdentity tells the quotas of one key apart.
type quotaIdentity struct {
	name     string
	position int
	weighted bool
}

// A quota follows one limit that the server reports in its headers. What can be spent is what the
// last report left, plus what has been refilled since, less the cost of the attempts in flight.
type quota struct {
	quotaIdentity
	verification verification

	size   float64       // the whole limit
	window time.Duration // the longest that a reset has been away
	// Headers do not say how a quota refills. It is taken for a window, which refills at its reset,
	// until it behaves as a bucket, which refills steadily and whose reset is when it will be full.
	isBucket    bool
	refillRate  float64 // a second, before the reset: for a bucket or a sliding window
	reserve     float64 // to keep unused, because it has rejected with that much left
	reopensLate bool    // it has rejected an attempt just after a reset

	remaining  float64
	countTime  time.Time // when the attempt that brought remaining was sent
	reportTime time.Time // when its response arrived
	resetTime  time.Time // zero if the server gives none
	reopenTime time.Time // resetTime, unless a Retry-After overruled it

	// Recent sums of how far the quota fell, and of the load that we sent. Their ratio is the
	// price of a load, and so includes what other clients use.
	usedTotal, sentTotal float64
	initialRemaining     float64 // when the sums began
}

func (q *quota) countUnits(l load) float64 {
	if q.weighted {
		return l.tokens
	}
	return l.requests
}

// estimateCost returns how far the quota is expected to fall while l is served.
func (q *quota) estimateCost(l load) float64 {
	price := max(q.usedTotal, 0) / q.sentTotal
	if !q.weighted {
		price = max(price, 1)
	}
	return price * q.countUnits(l)
}

// computeNeed returns how much must remain for d to be sent.
func (q *quota) computeNeed(d demand) float64 {
	if !q.weighted && q.refillRate == 0 {
		return 1
	}
	need := min(q.estimateCost(d.load), max(q.countUnits(d.load), q.size*maxNeedShare))
	if q.weighted {
		need = max(need, d.minShare*q.size)
	}
	if q.refillRate > 0 {
		need += max(min(q.size*minReserveShare, q.refillRate*maxReserveTime.Seconds()), q.reserve)
	}
	return min(need, q.size)
}

// getRateAfterReset returns the rate at which the quota is taken to refill once it has reopened.
// A reset is not trusted: attempts follow it at the average rate, until one brings a new report.
func (q *quota) getRateAfterReset() float64 {
	return max(q.refillRate, q.size/max(q.window, time.Millisecond).Seconds())
}

// estimateLevel returns what remains at the given time, if nothing more is sent.
func (q *quota) estimateLevel(at time.Time) float64 {
	if q.resetTime.IsZero() || at.Before(q.reopenTime) {
		return q.remaining + q.refillRate*at.Sub(q.countTime).Seconds()
	}
	return q.remaining + q.refillRate*q.reopenTime.Sub(q.countTime).Seconds() + q.getRateAfterReset()*at.Sub(q.reopenTime).Seconds()
}

// findLevelTime returns when the level will be amount, if resetCredit is added at the reset.
func (q *quota) findLevelTime(amount, resetCredit float64) time.Time {
	switch levelAtReset := q.estimateLevel(q.reopenTime); {
	case amount <= q.remaining, q.verification.disproved:
		return time.Time{}
	case q.resetTime.IsZero():
		return never
	case amount <= levelAtReset:
		return q.countTime.Add(clock.Scale(time.Second, (amount-q.remaining)/q.refillRate))
	default:
		return q.reopenTime.Add(clock.Scale(time.Second, (amount-levelAtReset-resetCredit)/q.getRateAfterReset()))
	}
}

// findPermitTime returns when d can be sent, beside the attempts in flight.
func (q *quota) findPermitTime(d demand, inFlight load) time.Time {
	if q.resetTime.IsZero() && inFlight.requests == 0 {
		return time.Time{} // only a response can tell whether it has refilled
	}
	need, resetCredit := q.computeNeed(d), 0.0
	if q.refillRate == 0 && !q.reopensLate {
		resetCredit = max(need-q.size*maxResetLagShare, 0)
	}
	if inFlight.requests > 0 {
		need = max(need, min(q.estimateCost(d.load), q.size*maxNeedShare)) // leave the last of it to other clients
	}
	return q.findLevelTime(need+q.estimateCost(inFlight), resetCredit)
}

// findEarliestTime returns the soonest that d could be sent if ahead went first. It leaves out
// the use by other clients, which may stop.
func (q *quota) findEarliestTime(d demand, ahead load) time.Time {
	if q.resetTime.IsZero() {
		return time.Time{}
	}
	estimateMinCost := func(l load) float64 { return min(q.countUnits(l), q.estimateCost(l)) }
	resetCredit := q.size
	if q.isBucket {
		resetCredit = 0
	}
	return q.findLevelTime(estimateMinCost(ahead)+min(estimateMinCost(d.load), q.size), resetCredit)
}

// discardOverflow drops what would have been refilled beyond the limit.
func (q *quota) discardOverflow(inFlight load, now time.Time) {
	q.remaining -= max(q.estimateLevel(now)-q.estimateCost(inFlight)-q.size, 0)
}
