package ratelimit

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const (
	// resetRounding is how far apart two reports of one reset can be. Servers round both the
	// reset and their Date to whole seconds.
	resetRounding = 2 * time.Second
	// In a quota below minSlidingSize, one request is too much to tell a sliding window by.
	minSlidingSize = 16
	// A quota has no other client if it falls by less than maxSolePrice for each request.
	maxSolePrice = 1.25
	// A window slides if minSlidingShare of it is missing within promptWindowShare of its start.
	minSlidingShare, promptWindowShare = 1.0 / 4, 1.0 / 8
	// The sums behind the price decay by these shares: at each window, and at each report of a bucket.
	windowDecay, bucketDecay = 0.5, 1.0 / 256
)

// computeResetTime places the reset in report on the local clock, or returns zero.
func computeResetTime(report quotaReport, r response) time.Time {
	switch {
	case report.ResetKind == retryheader.NoReset && report.Window == 0:
		return time.Time{}
	case report.ResetKind == retryheader.NoReset:
		return r.receiveTime
	case report.Reset == 0 && r.rejected && report.IsSpent():
		return r.receiveTime.Add(time.Second) // the server rounded it down
	case report.ResetKind == retryheader.ResetAt, !r.tracked:
		return r.receiveTime.Add(report.Reset)
	}
	// The report in a slow response was most likely made when the request arrived.
	latency := min(r.receiveTime.Sub(r.sendTime), time.Duration(float64(report.Reset)*maxResetLagShare))
	return r.sendTime.Add(latency).Add(report.Reset)
}

// readReport takes in the report that came with r.
func (q *quota) readReport(report quotaReport, r response) {
	resetTime := computeResetTime(report, r)
	if q.reportTime.IsZero() || report.Limit > 0 && report.Limit != q.size {
		units := q.countUnits(r.load)
		*q = quota{quotaIdentity: q.quotaIdentity, verification: q.verification, usedTotal: units, sentTotal: units, initialRemaining: report.Remaining}
		q.adoptReport(report, r, resetTime)
		return
	}
	// Responses overtake each other, so a report is surely newer than the last only if its attempt
	// was sent after that one arrived. Otherwise the report that leaves less was made later, unless
	// a window ended between them.
	isNewer := r.tracked && !r.sendTime.Before(q.reportTime)
	resetShift := resetTime.Sub(q.resetTime)
	q.detectBucket(report, r, isNewer, resetShift)
	expected := min(q.estimateLevel(r.sendTime), q.size)
	isWindow := !q.isBucket && !resetTime.IsZero()
	switch {
	case isWindow && q.hasWindowEnded(report, r, isNewer, resetShift):
		expected = q.beginWindow(report, r, isNewer)
	case isWindow && !isNewer && (resetShift < -resetRounding || resetTime.Before(q.countTime)):
		return // it is about an earlier window
	case !isNewer && report.Remaining >= expected:
		if r.tracked || report.Remaining < q.initialRemaining {
			q.learnPrice(0, r) // its use has been counted
		}
		return
	case resetShift > 0 && resetShift <= resetRounding:
		resetTime = q.resetTime // resets are rounded up, so the earliest is the truest
	}
	q.adoptReport(report, r, resetTime)
	q.learnPrice(expected-report.Remaining, r)
}

// detectBucket tells a bucket from a window by how far its reset has moved. A bucket's recedes
// as it is used, never comes closer, and does not stand still while it is empty.
func (q *quota) detectBucket(report quotaReport, r response, isNewer bool, resetShift time.Duration) {
	receded := resetShift > resetRounding && q.resetTime.Sub(r.receiveTime) > resetRounding && (isNewer || report.Remaining < q.remaining)
	stoodStill := r.rejected && report.IsSpent() && resetShift <= resetRounding && r.sendTime.Sub(q.countTime) > resetRounding
	switch {
	case receded && report.ResetKind != retryheader.NoReset:
		q.isBucket = true
	case isNewer && (resetShift < -resetRounding || stoodStill):
		q.isBucket, q.refillRate = false, 0
	}
}

// hasWindowEnded reports whether report is about a later window than the last report was.
func (q *quota) hasWindowEnded(report quotaReport, r response, isNewer bool, resetShift time.Duration) bool {
	return resetShift > resetRounding && q.resetTime.Sub(r.receiveTime) <= resetRounding ||
		resetShift > 0 && r.tracked && !r.sendTime.Before(q.resetTime) ||
		isNewer && report.Remaining > q.estimateLevel(r.sendTime)+1+q.size*minReserveShare
}

// beginWindow judges the first report of a window, and returns what must have remained before its
// attempt. If little was refilled at the reset, and no other client has been seen to take it, the
// window slides: what is missing is our own earlier use, which will fade by the next reset.
func (q *quota) beginWindow(report quotaReport, r response, isNewer bool) float64 {
	isSoleClient := !q.weighted && q.size >= minSlidingSize && q.usedTotal < maxSolePrice*q.sentTotal
	isPrompt := isNewer && r.sendTime.Sub(q.reopenTime).Seconds() < promptWindowShare*q.window.Seconds()
	maySlide := isSoleClient && (isPrompt || q.refillRate > 0)
	missing := q.size - report.Remaining - 1
	q.decayPrice(windowDecay, r)
	q.refillRate = 0
	q.reopensLate = q.reopensLate || maySlide && r.rejected
	if !maySlide || missing < minSlidingShare*q.size || report.Reset == 0 {
		return q.size
	}
	q.refillRate = missing / report.Reset.Seconds()
	return report.Remaining + 1
}

// adoptReport makes report the one that everything is counted from.
func (q *quota) adoptReport(report quotaReport, r response, resetTime time.Time) {
	q.remaining = report.Remaining
	q.countTime, q.reportTime = r.sendTime, r.receiveTime
	q.resetTime, q.reopenTime = resetTime, resetTime
	q.size = max(q.size, report.Remaining+1)
	if report.Limit > 0 {
		q.size = report.Limit
	}
	q.window = max(q.window, report.Window, report.Reset)
	switch {
	case q.isBucket && report.Reset >= resetRounding && report.Remaining < q.size:
		q.refillRate = (q.size - report.Remaining) / report.Reset.Seconds()
	case q.isBucket && q.refillRate > 0: // it is too nearly full to measure again
	case q.isBucket || r.rejected || resetTime.IsZero():
		q.isBucket, q.refillRate = false, 0
	}
	if !q.isBucket && r.retryAfter > 0 && report.IsSpent() {
		q.reopenTime = r.receiveTime.Add(r.retryAfter)
	}
}

func (q *quota) learnPrice(used float64, r response) {
	q.usedTotal += used
	if !r.rejected {
		q.sentTotal += q.countUnits(r.load)
	}
	if q.refillRate > 0 {
		q.decayPrice(bucketDecay, r)
	}
}

// decayPrice lets the price follow a change. A window's decays only as it begins, because within
// it the use is known long before the responses that caused it.
func (q *quota) decayPrice(share float64, r response) {
	if !r.rejected {
		q.usedTotal *= 1 - share
		q.sentTotal *= 1 - share
	}
}
