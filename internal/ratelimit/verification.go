package ratelimit

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// maxUnverifiedWait is the longest that a quota or a pause delays calls without a probe, in one
	// wait or in several. A waiter with less time asks for a probe sooner.
	maxUnverifiedWait = 2 * time.Minute

	// The first probe is sent after firstProbeShare of the wait, which is when a reset given in
	// milliseconds is due. Each further one is sent probeGrowth times as far into the wait.
	firstProbeShare, probeGrowth        = 1.0 / 1000, 4
	minProbeOffset, maxFirstProbeOffset = 100 * time.Millisecond, 150 * time.Second
	// A wait is verified once the server has rejected a request at verifiedShare of it, or after
	// verifiedOffset, which outlasts a window of a minute. No call then waits for another probe.
	verifiedShare, verifiedOffset = 0.5, 70 * time.Second
	// maxRejectedProbes bounds the probes of one quota, as providers ban clients that keep asking.
	maxRejectedProbes = 8
)

// A verification tests a quota's headers against what the server accepts. The reset may be in
// other units, or be the time at which a bucket is full, or the count may be another limit's.
type verification struct {
	disproved      bool          // a request was accepted long before the reset, so the quota is ignored
	enforcedFor    time.Duration // the furthest into a wait that a request has been rejected
	rejectedProbes int
	totalWait      time.Duration // of all the waits so far

	// These are about the present wait.
	waitStart time.Time
	wait      time.Duration
	probeTime time.Time // when the probe in flight was sent, or zero
}

func (v *verification) getVerifyingOffset() time.Duration {
	return min(clock.Scale(v.wait, verifiedShare), verifiedOffset)
}

func (v *verification) isVerified() bool {
	return v.enforcedFor+resetRounding >= v.getVerifyingOffset() && v.enforcedFor > 0 || v.rejectedProbes >= maxRejectedProbes
}

// getNextProbeTime follows the schedule of probes, which includes the offset that verifies the wait.
func (v *verification) getNextProbeTime() time.Time {
	firstOffset := min(max(clock.Scale(v.wait, firstProbeShare), minProbeOffset), maxFirstProbeOffset)
	offset := clock.Scale(v.enforcedFor, probeGrowth)
	if !v.isVerified() {
		offset = min(offset, v.getVerifyingOffset())
	}
	return v.waitStart.Add(max(offset, firstOffset))
}

// isClosed reports whether q can accept no request for a while.
func (q *quota) isClosed(now time.Time) bool {
	return q.findPermitTime(smallestDemand, load{}).Sub(now) > resetRounding
}

// findProbeTime returns when a call may be sent although q is closed, or never.
func (q *quota) findProbeTime(now time.Time, probeRequested bool) time.Time {
	v := &q.verification
	switch {
	case !q.isClosed(now) || !v.probeTime.IsZero() || v.rejectedProbes >= maxRejectedProbes:
		return never
	case v.wait > maxUnverifiedWait, probeRequested && !v.isVerified():
		return v.getNextProbeTime()
	case v.totalWait > maxUnverifiedWait && !v.isVerified():
		return v.waitStart.Add(v.getVerifyingOffset())
	default:
		return never
	}
}

// findVerificationTime returns when the next probe that a call may wait for is due, or never.
func (q *quota) findVerificationTime(now time.Time) time.Time {
	if !q.isClosed(now) || q.verification.isVerified() {
		return never
	}
	return q.verification.getNextProbeTime()
}

func (q *quota) recordProbeSend(now time.Time) {
	if q.isClosed(now) {
		q.verification.probeTime = now
	}
}

// verifyByResponse runs before the report in r is read, whether or not r has one for q.
func (q *quota) verifyByResponse(r response) {
	v := &q.verification
	isProbe := r.tracked && r.sendTime.Equal(v.probeTime)
	if isProbe {
		v.probeTime = time.Time{}
	}
	switch {
	case r.accepted && r.tracked && !r.sendTime.Before(q.reportTime) && q.remaining < 1:
		// A Retry-After may have reopened the quota, and then a distant reset is just as wrong.
		isEarly := q.findEarliestTime(smallestDemand, load{}).Sub(r.sendTime) > resetRounding
		v.disproved = v.disproved || isEarly || !q.isBucket && q.resetTime.Sub(r.sendTime) > maxUnverifiedWait
	case isProbe && !r.accepted: // an error counts too, so that probes stay spaced in an outage
		v.rejectedProbes++
		v.enforcedFor = max(v.enforcedFor, r.receiveTime.Sub(v.waitStart))
	}
	if isProbe && r.accepted {
		v.wait = 0 // the next report starts a new wait
	}
}

// startWaitIfClosed runs after a report has been read.
func (q *quota) startWaitIfClosed(now time.Time) {
	v := &q.verification
	remaining := q.findPermitTime(smallestDemand, load{}).Sub(now)
	switch {
	case remaining <= 0:
		v.wait = 0
	case !now.Before(v.waitStart.Add(v.wait)) || remaining/2 > v.wait:
		v.waitStart, v.wait = now, remaining
		v.totalWait = clock.Add(v.totalWait, remaining)
	}
}
