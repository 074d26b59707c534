package concurrency

import (
	"math"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// Failures add to a score and each success subtracts successWeight. At its threshold, a score shows an overload.
	successWeight                        = 1.5
	timeoutThreshold, rejectionThreshold = 2.5, 12.0
	// A timeout adds up to 1. It adds less the closer the baseline latency is to the timeout, by
	// timeoutWeightPower, down to minTimeoutWeight. With no baseline it adds coldTimeoutWeight.
	timeoutWeightPower, minTimeoutWeight, coldTimeoutWeight = 3, 0.15, 0.6
	// A 503 adds queuedRejectionWeight if successes take over queuedBaselines times the baseline.
	queuedRejectionWeight, queuedBaselines = 2.0, 2
	// Any other 503 adds 1, so the score rises only while over 60% of attempts get one. An
	// outage is one long run of them, so a run adds at most maxRunScore, and only when it ends.
	maxRunScore = 7.0
	// A run that outlasts a short restart counts in full, as rejections may be using all the capacity.
	maxRestartTime = 5 * time.Second
	// After a false alarm the thresholds are falseAlarmScale times higher, for falseAlarmMemory.
	falseAlarmScale, falseAlarmMemory = 4, 5 * time.Minute

	// The baseline follows a fall in latency at once, and a rise over baselineRiseTime.
	baselineRiseTime = time.Minute
	// A baseline from fewer than minBaselineSamples may include queueing, so it counts at untrustedBaselineShare.
	minBaselineSamples, untrustedBaselineShare = 8, 0.5
	// successRateWindow is the time constant of the rate of successes.
	successRateWindow = 5 * time.Second
)

// A detector finds an overload with two CUSUM tests, one on timeouts and one on 503s.
type detector struct {
	timeoutScore   float64
	rejectionScore float64
	rejectionRun   float64   // 503s since the last success that are not in rejectionScore yet
	runStart       time.Time // the first of those
	lastFastSend   time.Time // the send time of the latest fast success
	lastFalseAlarm time.Time

	successLatency  time.Duration // a moving average
	baselineLatency time.Duration // successLatency when the server has no queue; zero if unknown
	baselineSamples int           // successes while the host was not limited

	recentSuccesses float64 // a count that decays over successRateWindow
	firstSuccess    time.Time
	lastSuccess     time.Time
}

func (d *detector) recordTimeout(timeout time.Duration) {
	if d.firstSuccess.IsZero() {
		d.timeoutScore += coldTimeoutWeight
		return
	}
	headroom := max(1-d.estimateBaseline().Seconds()/max(timeout, 1).Seconds(), 0)
	d.timeoutScore += max(math.Pow(headroom, timeoutWeightPower), minTimeoutWeight)
}

func (d *detector) recordRejection(now time.Time) {
	if d.successLatency > queuedBaselines*d.baselineLatency {
		d.rejectionScore += queuedRejectionWeight
		return
	}
	if d.rejectionRun == 0 {
		d.runStart = now
	}
	d.rejectionRun++
	if now.Sub(d.runStart) > maxRestartTime && d.rejectionRun >= rejectionThreshold {
		d.rejectionScore += d.rejectionRun
		d.rejectionRun = 0
	}
}

func (d *detector) recordSuccess(now time.Time, sent request, isLimited bool) {
	d.timeoutScore = max(d.timeoutScore-successWeight, 0)
	d.rejectionScore = max(d.rejectionScore+min(d.rejectionRun, maxRunScore)-successWeight, 0)
	d.rejectionRun = 0
	latency := now.Sub(sent.sendTime)
	if latency < clock.Scale(sent.timeout, fastShare) && sent.sendTime.After(d.lastFastSend) {
		d.lastFastSend = sent.sendTime
	}
	if d.firstSuccess.IsZero() {
		d.firstSuccess = sent.sendTime
		d.successLatency, d.baselineLatency = latency, latency
	}
	d.successLatency += (latency - d.successLatency) / latencySmoothing
	d.baselineLatency = min(d.baselineLatency, d.successLatency)
	if !isLimited {
		riseShare := min(now.Sub(d.lastSuccess).Seconds()/baselineRiseTime.Seconds(), 1)
		d.baselineLatency += clock.Scale(d.successLatency-d.baselineLatency, riseShare)
		d.baselineSamples++
	}
	d.recentSuccesses = d.countRecentSuccesses(now) + 1
	d.lastSuccess = now
}

func (d *detector) estimateBaseline() time.Duration {
	if d.baselineSamples < minBaselineSamples {
		return clock.Scale(d.baselineLatency, untrustedBaselineShare)
	}
	return d.baselineLatency
}

func (d *detector) countRecentSuccesses(now time.Time) float64 {
	return d.recentSuccesses * math.Exp(-now.Sub(d.lastSuccess).Seconds()/successRateWindow.Seconds())
}

// estimateSuccessRate returns the recent successes a second.
func (d *detector) estimateSuccessRate(now time.Time) float64 {
	window := successRateWindow.Seconds()
	observedSeconds := window * (1 - math.Exp(-now.Sub(d.firstSuccess).Seconds()/window))
	if observedSeconds <= 0 {
		return 0
	}
	return d.countRecentSuccesses(now) / observedSeconds
}

// wasOvertaken reports whether an attempt sent after sendTime has succeeded quickly.
func (d *detector) wasOvertaken(sendTime time.Time) bool { return d.lastFastSend.After(sendTime) }

func (d *detector) isOverloaded(now time.Time) bool {
	scale := 1.0
	if now.Sub(d.lastFalseAlarm) < falseAlarmMemory {
		scale = falseAlarmScale
	}
	return d.timeoutScore >= scale*timeoutThreshold || d.rejectionScore >= scale*rejectionThreshold
}

// recordFalseAlarm takes the present latency as the baseline, since limiting did not lower it.
func (d *detector) recordFalseAlarm(now time.Time) {
	d.lastFalseAlarm = now
	d.baselineLatency = d.successLatency
	d.baselineSamples = minBaselineSamples
}

func (d *detector) resetScores() { d.timeoutScore, d.rejectionScore = 0, 0 }
