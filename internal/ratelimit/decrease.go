package ratelimit

import "time"

const (
	// A rejection may be for concurrency if at least crowdedShare of the most ever accepted were in flight.
	crowdedShare    = 0.7
	minIncreaseGain = 0.2
	// A limit that rejects for longer than closedIntervals is closed, and after windowIntervals it is a window.
	closedIntervals, windowIntervals = 5, 20

	// A decrease sets the concurrency to concurrencyFactor of the rejected one. It sets the rate to
	// sustainedFactor of the sustained rate, and at most rateFactor of the present one.
	concurrencyFactor, sustainedFactor, rateFactor = 0.95, 0.96, 0.92
	minRate                                        = 1.0 / 60
	// A sustained rate over underestimateRatio times the last shows that both may be well under the limit.
	underestimateRatio = 1.15
	// increaseGain halves if a pause costs pauseCostScale attempts.
	pauseCostScale = 10

	// A short run says little about the rate, so it is blended with priorCount attempts at priorShare of the present rate.
	priorCount, priorShare = 12, 0.85
	// recentRateDecay applies at each decrease.
	recentRateDecay = 0.95
	// A run of fewer than longRunLength attempts is short, and of fewer than tinyRunLength tiny.
	longRunLength, tinyRunLength = 50, 8
	// Throttling is ineffective after ineffectiveRuns tiny runs, or as many short ones that end at
	// 1/ineffectiveSlowdown of the best rate.
	ineffectiveRuns, ineffectiveSlowdown = 10, 12
)

// isConcurrencyRejection reports whether r was more likely rejected for concurrency than for rate:
// about as many were in flight as have ever been accepted, and either that was more than usual or
// the rate was not what delayed it.
func (t *throttle) isConcurrencyRejection(r response) bool {
	return r.inFlightCount >= 2 && r.inFlightCount >= crowdedShare*t.maxInFlight &&
		(r.inFlightCount > t.meanInFlight+0.5 || r.limitedByConcurrency && !r.limitedByRate)
}

// recordRejection decreases a limit, once for all the attempts that were in flight together. If the
// server has rejected everything since the last decrease, the gap between attempts grows instead.
func (t *throttle) recordRejection(r response, stillClosed bool) {
	t.window.recordRejection(r)
	if !r.tracked {
		return
	}
	t.acceptedCount--
	forConcurrency := t.isConcurrencyRejection(r)
	if !forConcurrency {
		// Skip an interval for each rejection in a row, as the server may have charged for them.
		t.lastSend = r.receiveTime
		t.skippedIntervals++
	}
	switch {
	case r.sendTime.Before(t.lastDecrease):
		t.lateRejections++
		if !forConcurrency && t.rate.successCount < searchingCount {
			t.increaseGain = min(t.increaseGain, max(1/t.lateRejections, minIncreaseGain))
		}
	case stillClosed && !forConcurrency:
		t.recordStillClosed(r)
	default:
		t.decrease(r, forConcurrency)
	}
}

// recordStillClosed makes attempts go one at a time, and judges how long the limit has been closed
// against what stray rejections could explain.
func (t *throttle) recordStillClosed(r response) {
	closedTime := r.receiveTime.Sub(t.lastDecrease)
	t.probeGap = r.receiveTime.Sub(r.sendTime)
	t.wasClosed = closedTime > closedIntervals*t.getInterval()
	if closedTime > max(windowIntervals*t.getInterval(), resetRounding) { // we sent too fast into a window
		t.recentRate = 0
		t.shortRunCount = 0
	}
}

// decrease lowers the limit that caused r. If that is the rate, the concurrency may rise out of its way.
func (t *throttle) decrease(r response, forConcurrency bool) {
	previousRate := t.recentRate
	sustainedRate := t.finishRun(r.receiveTime)
	t.increaseGain = 1
	t.lateRejections = 0
	if t.window.hasEnded() {
		return
	}
	if t.window.paused {
		t.increaseGain = 1 / (1 + r.retryAfter.Seconds()*sustainedRate/pauseCostScale)
	}
	if forConcurrency {
		t.concurrency = aimdValue{value: min(r.inFlightCount-1, concurrencyFactor*r.inFlightCount)}
		return
	}
	t.rate = aimdValue{value: max(min(sustainedFactor*sustainedRate, rateFactor*t.rate.value), minRate)}
	t.concurrency.successCount = unknownCount
	if sustainedRate > underestimateRatio*previousRate {
		t.rate.successCount = searchingCount
	}
}

// finishRun returns the rate of acceptance since the last decrease, and starts a new run. The server
// had nothing to spare at either end of that time, so this is the rate at which it refills.
func (t *throttle) finishRun(now time.Time) (sustainedRate float64) {
	acceptedCount, runStart := max(t.acceptedCount, 0), t.lastDecrease
	if acceptedCount >= minWindowSize {
		runStart = getLater(runStart, t.window.startTime) // a long pause says nothing about the rate
	}
	seconds := now.Sub(runStart).Seconds()
	sustainedRate = (acceptedCount + priorShare*priorCount) / (seconds + priorCount/t.rate.value)
	t.lastDecrease = now
	t.acceptedCount = 0

	t.recentRate *= recentRateDecay
	if t.wasClosed {
		t.wasClosed = false // a limit far below the rate closes often, and is no less real for it
	} else {
		t.shortRunCount++
		t.tinyRunCount++
	}
	if acceptedCount >= longRunLength {
		t.shortRunCount = 0
		t.recentRate = min(t.recentRate, sustainedRate)
	}
	if acceptedCount >= tinyRunLength {
		t.tinyRunCount = 0
	}
	if acceptedCount >= 2 {
		shownRate := min(sustainedRate, acceptedCount/seconds)
		t.recentRate = max(t.recentRate, shownRate)
		t.bestRate = max(t.bestRate, shownRate)
	}
	return sustainedRate
}

// isIneffective reports whether the rejections have continued through decrease after decrease, or to far
// below a rate that the server once accepted. They are then not about our rate.
func (t *throttle) isIneffective() bool {
	effectiveRate := min(t.rate.value, t.concurrency.value/t.latency.Seconds())
	return t.tinyRunCount >= ineffectiveRuns || t.shortRunCount >= ineffectiveRuns && effectiveRate < t.bestRate/ineffectiveSlowdown
}
