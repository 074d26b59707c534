package ratelimit

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// An aimdValue that is given one of these success counts rises faster than one that was just decreased.
	searchingCount, unknownCount = 600, 1e6
	// A value gains increaseShare of its scale with each success at first, which keeps rejections near
	// one in accelerationCount. After that many it accelerates, in case the limit has risen.
	increaseShare, accelerationCount = 1.0 / 1000, 100
	// At its fastest a value gains maxIncreaseShare of itself with each success, and doubles in a round trip.
	maxIncreaseShare, doublingRate = 0.25, 0.7
	// A rate doubles in no less than these times, because a bucket hides an excess for a while. It takes
	// the longer once the limit is known to be on the rate.
	minRateDoublingTime, minKnownRateDoublingTime = 300 * time.Millisecond, 1500 * time.Millisecond
	// The concurrency rises as if it were at least minConcurrencyScale.
	minConcurrencyScale = 10
	// A rate returns to recoveryShare of the recent one, by recoveryStep of the gap with each success.
	recoveryShare, recoveryStep = 0.8, 0.25

	minInitialRate = 2
	// timerLateness is made up for, or high rates could not be reached.
	timerLateness = 2 * time.Millisecond
	// maxSkippedTime bounds the intervals that are skipped after rejections.
	maxSkippedTime = 2 * time.Second
	// throttleSmoothing is the length of the moving averages.
	throttleSmoothing = 8
	// After liftedCount attempts with no rejection, the limits have risen out of the way.
	liftedCount = 2000
)

// An aimdValue is a rate or a concurrency that is found by trial. It rises with each success
// that it delayed, and a rejection decreases it.
type aimdValue struct {
	value        float64
	successCount float64 // since it was decreased
}

func (v *aimdValue) increase(gain, scale, maxStep float64) {
	v.successCount += gain
	progress := v.successCount / accelerationCount
	v.value += min(gain*scale*increaseShare*(1+progress*progress/2), v.value*maxIncreaseShare, maxStep)
}

// A throttle learns a limit that no header describes. The limit may be on the rate or on the
// concurrency, so it keeps a value for each.
type throttle struct {
	rate, concurrency aimdValue
	lastSend          time.Time     // or the last rejection
	skippedIntervals  float64       // after that rejection
	probeGap          time.Duration // the least time between attempts while all are rejected
	window            windowDetector
	// increaseGain is below 1 if exceeding the limit costs a long pause or many rejections.
	increaseGain float64

	lastDecrease   time.Time
	lateRejections float64 // of the attempts that were in flight then
	acceptedCount  float64 // since then: attempts sent, less those rejected
	// recentRate and bestRate were sustained from one decrease to the next. The first decays with each.
	recentRate, bestRate float64
	// These count the decreases in a row that came soon after the last, and almost at once.
	shortRunCount, tinyRunCount int
	wasClosed                   bool // since the last decrease

	// Of accepted attempts: their mean latency, and how many were in flight with each.
	latency                   time.Duration
	meanInFlight, maxInFlight float64

	rejectsWith503 bool
}

// newThrottle starts from what detector saw accepted. The responses to attempts that were sent
// before the limit was known will add to that.
func newThrottle(detector *limitDetector, inFlightCount float64, r response) *throttle {
	t := &throttle{
		concurrency:    aimdValue{max(inFlightCount, 1), unknownCount},
		increaseGain:   1,
		lastDecrease:   r.receiveTime,
		meanInFlight:   inFlightCount,
		rejectsWith503: detector.score503 >= 1,
	}
	elapsed := r.receiveTime.Sub(detector.firstRejection)
	if !detector.hasRateSample { // a burst shows a concurrency, and little of a rate
		elapsed = max(elapsed, time.Second)
		t.maxInFlight = detector.acceptedCount
	}
	t.bestRate = detector.acceptedCount / max(elapsed, time.Millisecond).Seconds()
	t.rate = aimdValue{max(t.bestRate, minInitialRate), unknownCount}
	t.window.paused = r.retryAfter > minRetryAfter
	return t
}

func (t *throttle) getInterval() time.Duration { return clock.Scale(time.Second, 1/t.rate.value) }

// getNextSendTime returns the earliest attempt that the rate allows.
func (t *throttle) getNextSendTime() time.Time {
	skippedTime := min(clock.Scale(t.getInterval(), t.skippedIntervals), maxSkippedTime)
	return t.lastSend.Add(max(t.getInterval()+skippedTime, t.probeGap))
}

func (t *throttle) findPermitTime(inFlightCount float64) time.Time {
	if inFlightCount+1 > t.concurrency.value || inFlightCount > 0 && t.window.isEnding() {
		return never
	}
	return t.getNextSendTime()
}

// recordSend notes in sent which limits delayed it.
func (t *throttle) recordSend(sent *attempt) {
	sent.limitedByRate = sent.sendTime.Sub(t.getNextSendTime()) < t.getInterval()
	sent.limitedByConcurrency = sent.inFlightCount+1 > t.concurrency.value
	t.lastSend = getLater(t.getNextSendTime(), sent.sendTime.Add(-timerLateness))
	t.skippedIntervals = 0
	t.acceptedCount++
	t.window.recordSend(sent.sendTime)
}

func (t *throttle) recordAcceptance(r response) {
	if !r.tracked {
		t.rate.value += 1 / max(r.receiveTime.Sub(t.lastDecrease), time.Second).Seconds()
		t.concurrency.value++
		t.maxInFlight++
		return
	}
	latency := r.receiveTime.Sub(r.sendTime)
	t.latency += (latency - t.latency) / throttleSmoothing
	t.meanInFlight += (r.inFlightCount - t.meanInFlight) / throttleSmoothing
	t.maxInFlight = max(t.maxInFlight, r.inFlightCount)
	if r.sendTime.Before(t.lastDecrease) {
		return
	}
	t.probeGap = 0
	if r.limitedByRate {
		doublingTime := max(latency, minRateDoublingTime)
		if t.rate.successCount < unknownCount {
			doublingTime = max(latency, minKnownRateDoublingTime)
		}
		t.rate.increase(t.increaseGain, t.rate.value, doublingRate/doublingTime.Seconds())
		// Where clients share a limit, one may be rejected several times by chance.
		t.rate.value += max(recoveryShare*t.recentRate-t.rate.value, 0) * recoveryStep
	}
	if r.limitedByConcurrency {
		t.concurrency.increase(t.increaseGain, max(t.concurrency.value, minConcurrencyScale), doublingRate)
	}
}

func (t *throttle) isLifted() bool { return t.acceptedCount*t.increaseGain > liftedCount }
