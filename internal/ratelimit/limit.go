package ratelimit

import (
	"slices"
	"strings"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const (
	// maxWindow is the longest announced wait that counts as a limit which will lift. Hourly
	// quotas are common, and longer ones are a matter of billing.
	maxWindow = time.Hour + time.Minute
	// maxContentionTime is how long other clients may take the whole quota at every reset
	// before the limit counts as one that will not lift.
	maxContentionTime = 6 * time.Minute
	// limitTTL is how long a limit is remembered after it last mattered.
	limitTTL = 2 * time.Minute
	// minRetryAfter is the least that Retry-After can say, and so means only "soon".
	minRetryAfter = time.Second
	// maxGuessedPause bounds the pause after a rejection that gave no time.
	maxGuessedPause = 10 * time.Second
	// maxContendedPause bounds it if the server said "soon". A client that paused for longer would
	// always lose to those that share its limit.
	maxContendedPause = 2 * time.Second
)

type quotaReport = retryheader.Quota

// A limit is all that is known about the rate limits of one key. It has no lock, and reads no clock.
type limit struct {
	quotas   []quota
	pause    pause
	detector limitDetector
	throttle *throttle // nil until the detector finds a limit

	inFlight          load
	sentSinceResponse load

	startTime    time.Time
	expiry       time.Time
	lastAccepted time.Time
	closedSince  time.Time // the first rejection since an attempt was accepted, or zero
	accepting    bool      // the latest response accepted its attempt
	advanceTime  time.Time // when the limit last admitted a call, or has said that it will
}

// findPermitTime returns when d may be sent, as usual or as a probe.
func (l *limit) findPermitTime(d demand, now time.Time, probeRequested bool) time.Time {
	permitTime := l.pause.findPermitTime(now, probeRequested)
	if l.throttle != nil {
		permitTime = getLater(permitTime, l.throttle.findPermitTime(l.inFlight.requests))
	}
	for i := range l.quotas {
		q := &l.quotas[i]
		permitTime = getLater(permitTime, getEarlier(q.findPermitTime(d, l.inFlight), q.findProbeTime(now, probeRequested)))
	}
	return permitTime
}

// findAnnouncedTime returns when d may be sent at best, by what the server has said, if ahead goes first.
func (l *limit) findAnnouncedTime(d demand, ahead load, now time.Time) time.Time {
	announced := getLater(l.pause.end, now)
	for i := range l.quotas {
		announced = getLater(announced, l.quotas[i].findEarliestTime(d, ahead.add(l.sentSinceResponse)))
	}
	return announced
}

// findEarliestTime adds to findAnnouncedTime what the throttle has learned.
func (l *limit) findEarliestTime(d demand, ahead load, now time.Time) time.Time {
	announced := l.findAnnouncedTime(d, ahead, now)
	if l.throttle == nil {
		return announced
	}
	var queueTime time.Duration
	if l.throttle.rate.successCount < searchingCount {
		queueTime = clock.Scale(l.throttle.getInterval(), ahead.requests/2) // the rate may yet double
	}
	return getLater(announced, getLater(l.throttle.getNextSendTime(), now).Add(queueTime))
}

// findVerificationTime returns when a probe can next test a limit that is not verified yet, or never.
func (l *limit) findVerificationTime(now time.Time) time.Time {
	verificationTime := never
	if l.pause.isUnverified(now) {
		verificationTime = now
	}
	for i := range l.quotas {
		verificationTime = getEarlier(verificationTime, l.quotas[i].findVerificationTime(now))
	}
	return verificationTime
}

func (l *limit) hasDisprovedQuota() bool {
	return slices.ContainsFunc(l.quotas, func(q quota) bool { return q.verification.disproved })
}

// capDemand caps the guess at the size of d. No call that the server accepts can cost more than a
// whole quota, however large its body, and most of an image's bytes cost nothing.
func (l *limit) capDemand(d demand) demand {
	maxTokens := 0.0
	for i := range l.quotas {
		if l.quotas[i].weighted {
			maxTokens = max(maxTokens, l.quotas[i].size)
		}
	}
	if maxTokens > 0 {
		d.tokens = min(d.tokens, maxTokens)
	}
	return d
}

// recordSend grants a permit for d.
func (l *limit) recordSend(d demand, now time.Time) attempt {
	l.pause.recordSend(now)
	for i := range l.quotas {
		l.quotas[i].recordProbeSend(now)
		l.quotas[i].discardOverflow(l.inFlight, now)
	}
	l.inFlight = l.inFlight.add(d.load)
	l.sentSinceResponse = l.sentSinceResponse.add(d.load)
	sent := attempt{demand: d, tracked: true, sendTime: now, inFlightCount: l.inFlight.requests}
	if l.throttle != nil {
		l.throttle.recordSend(&sent)
	}
	if sent.limitedByRate || sent.limitedByConcurrency {
		l.expiry = getLater(l.expiry, now.Add(limitTTL))
	}
	return sent
}

// recordResponse learns from r and from the quotas that it reports. It returns what the call
// should ask for next time, and whether a rate limit rejected it.
func (l *limit) recordResponse(r response, reports []quotaReport) (next demand, rateLimited bool) {
	if r.tracked {
		l.inFlight = l.inFlight.add(r.scale(-1))
		l.sentSinceResponse = load{}
	} else {
		r.sendTime = l.startTime // or a little before
	}
	next, explained := l.readReports(r, reports)
	l.pause.recordResponse(r)
	l.accepting = r.accepted
	isFirstRejection := r.rejected && l.closedSince.IsZero()
	switch {
	case r.accepted:
		l.recordAcceptance(r)
	case r.rejected:
		rateLimited = l.recordRejection(r, explained)
	}
	l.updateThrottle(r)
	if r.rejected || len(reports) > 0 {
		l.expectReopening(r.receiveTime, r.accepted || rateLimited && (isFirstRejection || l.isContended(r, explained)))
	}
	return next, rateLimited
}

// isContended reports whether other clients may be taking all that the limit allows. An empty
// account looks the same, so that is believed only for a while, and only if the limit has admitted
// a call or names a reset that is near.
func (l *limit) isContended(r response, explained bool) bool {
	if !l.lastAccepted.IsZero() {
		return r.receiveTime.Sub(l.lastAccepted) < maxContentionTime
	}
	hasNearReset := (explained || r.retryAfter > 0) && l.findAnnouncedTime(smallestDemand, load{}, r.receiveTime).Sub(r.receiveTime) < advanceMemory
	return hasNearReset && r.receiveTime.Sub(l.startTime) < maxContentionTime
}

// updateThrottle starts the throttle when the detector finds a limit, and removes it when it is of no use.
func (l *limit) updateThrottle(r response) {
	switch {
	case l.throttle == nil && l.detector.hasFoundLimit():
		l.throttle = newThrottle(&l.detector, l.inFlight.requests, r)
	case l.throttle == nil:
	case l.throttle.isIneffective():
		l.throttle = nil
		l.detector.recordFalseAlarm()
	case l.throttle.isLifted():
		l.throttle = nil
		l.detector = limitDetector{}
	}
}

// expectReopening keeps the limit until it reopens, and may count that wait as an advance.
func (l *limit) expectReopening(now time.Time, believed bool) {
	reopenTime := l.findAnnouncedTime(smallestDemand, load{}, now)
	l.expiry = reopenTime.Add(limitTTL)
	if reopenTime.Sub(now) > maxWindow {
		reopenTime = now
	}
	if believed {
		l.advanceTime = getLater(l.advanceTime, reopenTime)
	}
}

// readReports gives each report to its quota. If r was rejected, it also says whether a quota with a
// known reset explains that. A call that was rejected for its size waits for twice as much the next
// time, so that in the end it fits.
func (l *limit) readReports(r response, reports []quotaReport) (next demand, explained bool) {
	next = r.demand
	for i := range l.quotas {
		l.quotas[i].verifyByResponse(r)
	}
	for _, report := range reports {
		q := l.getOrCreateQuota(report)
		q.readReport(report, r)
		q.startWaitIfClosed(r.receiveTime)
		tooLarge := report.Weighted && report.Remaining < max(r.tokens, q.size*max(0.5, 2*r.minShare))
		if !r.rejected || q.verification.disproved || !report.IsSpent() && !tooLarge {
			continue
		}
		if report.Weighted {
			q.reserve = min(max(q.reserve, reserveMargin*report.Remaining), q.size/2)
			next.minShare = min(max(next.minShare, 2*r.minShare, 2*report.Remaining/q.size), 1)
		}
		explained = explained || !q.resetTime.IsZero() && q.findPermitTime(next, l.inFlight).After(r.receiveTime)
	}
	// A quota that the server has stopped reporting would otherwise delay calls for ever.
	l.quotas = slices.DeleteFunc(l.quotas, func(q quota) bool { return r.receiveTime.Sub(getLater(q.reportTime, q.reopenTime)) > limitTTL })
	return next, explained
}

func (l *limit) getOrCreateQuota(report quotaReport) *quota {
	index := slices.IndexFunc(l.quotas, func(q quota) bool { return q.name == report.Name && q.position == report.Position })
	if index >= 0 {
		return &l.quotas[index]
	}
	if len(l.quotas) == retryheader.MaxQuotas {
		l.quotas = slices.Delete(l.quotas, 0, 1)
	}
	identity := quotaIdentity{name: strings.Clone(report.Name), position: report.Position, weighted: report.Weighted}
	l.quotas = append(l.quotas, quota{quotaIdentity: identity})
	return &l.quotas[len(l.quotas)-1]
}

func (l *limit) recordAcceptance(r response) {
	l.lastAccepted = r.receiveTime
	l.advanceTime = getLater(l.advanceTime, r.receiveTime)
	if r.tracked && !r.sendTime.Before(l.closedSince) {
		l.closedSince = time.Time{}
	}
	if l.throttle != nil {
		l.throttle.recordAcceptance(r)
	} else {
		l.detector.recordAcceptance(r)
	}
}

// recordRejection reports whether a rate limit is the cause, and if so pauses every call.
func (l *limit) recordRejection(r response, explained bool) (rateLimited bool) {
	stillClosed := r.tracked && !l.closedSince.IsZero() && !r.sendTime.Before(l.closedSince)
	if l.closedSince.IsZero() {
		l.closedSince = r.receiveTime
	}
	switch {
	case explained:
	case l.throttle != nil && r.ambiguous && !l.throttle.rejectsWith503:
		return false // this limit rejects with 429, so that was a failure
	case l.throttle != nil:
		l.throttle.recordRejection(r, stillClosed)
	default:
		l.detector.recordRejection(r)
		if r.ambiguous || l.detector.thresholdScale > 0 {
			return false
		}
	}
	duration := r.retryAfter
	if duration <= minRetryAfter {
		maxPause := maxGuessedPause
		if explained || duration > 0 {
			maxPause = maxContendedPause
		}
		if explained || l.throttle != nil {
			duration = 0 // the quota or the throttle knows better how soon
		}
		if stillClosed {
			duration = max(duration, min(r.receiveTime.Sub(l.closedSince)/2, maxPause))
		}
	}
	l.pause.extend(r.receiveTime, duration)
	return true
}
