package budget

import "time"

const (
	// A failed retry adds retryFailureScore and a successful one subtracts 1, so the
	// score rises while over a quarter of retries fail. At overloadScore a probe may start.
	retryFailureScore, overloadScore, maxFailureScore = 3, 9, 27
	// A client whose successful retries outnumber its first attempts by batchSurplus is
	// running a batch. It sends too few first attempts to keep a server down.
	batchSurplus, maxRetrySurplus = 30, 900

	// minBacklogAge is how long the oldest call must have waited before a probe starts.
	minBacklogAge = time.Second
	// A host was down if no retry succeeded for hostDownTime while calls waited.
	hostDownTime = 2 * time.Second
	// minStoppedTime without a first attempt ends a probe.
	minStoppedTime = time.Second

	// maxIndependentFailures during a probe show that retries are not the cause of the errors.
	maxIndependentFailures = 4
	// Failures count as independent if their attempts were sent this far apart. The gap is
	// longer for timeouts, because a draining server queue stays near the timeout for a while.
	independentFailureGap, independentTimeoutGap = 500 * time.Millisecond, 2 * time.Second

	// probeTokenRate is what a success earns during a probe.
	probeTokenRate = 0.04
	// The rate doubles after each rateDoublingTime without a failure, up to maxRateDoublings times.
	rateDoublingTime, maxRateDoublings = 2 * time.Second, 5

	// A period starts at minPeriod, and doubles until it holds periodLatencies failures or reaches maxPeriod.
	minPeriod, maxPeriod, periodLatencies = 10 * time.Second, time.Hour, 8
)

// An overloadProbe finds out whether retries are the cause of the failures. While it
// runs, retries are withheld. A server that they kept overloaded then recovers, and one
// with dead backends goes on failing.
type overloadProbe struct {
	running        bool
	timeoutBacklog bool // the queued calls failed with timeouts
	hostWasDown    bool // the backlog built up while no retry succeeded
	failureScore   int
	retrySurplus   int // recent successful retries, less first attempts

	independentFailureCount int
	lastIndependentFailure  time.Time // its send time, or the start of the probe
	lastFailure             time.Time // or the start of the probe
	endTime                 time.Time // of the last probe that found retries harmless
}

func (p *overloadProbe) recordFirstAttempt() {
	p.retrySurplus = max(p.retrySurplus-1, -batchSurplus)
}

func (p *overloadProbe) recordRetrySuccess() {
	p.failureScore = max(p.failureScore-1, 0)
	p.retrySurplus = min(p.retrySurplus+1, maxRetrySurplus)
}

func (p *overloadProbe) recordRetryFailure() {
	p.failureScore = min(p.failureScore+retryFailureScore, maxFailureScore)
}

// isSamePeriod reports whether two times fall in one period of the wall clock. A probe's
// result lasts for its period, so all processes of a fleet withhold retries together,
// with no coordination.
func isSamePeriod(a, b time.Time, failureLatency time.Duration) bool {
	period := minPeriod
	for period < periodLatencies*failureLatency && period < maxPeriod {
		period *= 2
	}
	return a.Truncate(period).Equal(b.Truncate(period))
}

// updateOverloadProbe starts or ends the probe.
func (s *state) updateOverloadProbe(now time.Time) {
	probe := &s.probe
	oldest := s.queue.GetOldest()
	if oldest == nil {
		probe.running = false
		probe.hostWasDown = probe.hostWasDown && s.outlierCount > 0
		return
	}
	lastFailure := oldest.Request.failure
	backlogAge := now.Sub(oldest.EnqueueTime)
	isBatch := probe.retrySurplus > batchSurplus
	stalled := min(backlogAge, now.Sub(s.lastRetrySuccess)) > hostDownTime && (!probe.running || s.consecutiveSuccesses == 0)
	probe.timeoutBacklog = lastFailure.isTimeout()
	probe.hostWasDown = lastFailure.isTimeout() || (probe.hostWasDown || stalled) && !isBatch

	waitedForWindow := lastFailure.serverDelay > retryAfterResolution && now.After(s.windowResetTime)
	overloadPossible := backlogAge > minBacklogAge && (lastFailure.isTimeout() || probe.failureScore >= overloadScore) && !waitedForWindow
	exempt := isBatch || s.haveFirstAttemptsStopped(now, minStoppedTime)
	switch {
	case probe.running && exempt:
		probe.running = false
		probe.endTime = now
	case !probe.running && !exempt && overloadPossible && !isSamePeriod(now, probe.endTime, s.failureLatency):
		probe.running = true
		probe.independentFailureCount = 0
		probe.lastIndependentFailure = now
		probe.lastFailure = now
		s.tokens = 0
	}
}

// recordProbeFailure counts a failure whose fingerprints had no earlier failures. After
// maxIndependentFailures the probe ends.
func (p *overloadProbe) recordProbeFailure(now, sendTime time.Time, failureLatency time.Duration) {
	if !p.running {
		return
	}
	p.lastFailure = now
	minGap := independentFailureGap
	if p.timeoutBacklog {
		minGap = independentTimeoutGap
	} else if sendTime.After(p.lastIndependentFailure) && !isSamePeriod(sendTime, p.lastIndependentFailure, failureLatency) {
		p.independentFailureCount = 0
	}
	if sendTime.Sub(p.lastIndependentFailure) < minGap {
		return
	}
	p.independentFailureCount++
	p.lastIndependentFailure = sendTime
	if p.independentFailureCount >= maxIndependentFailures {
		p.running = false
		p.endTime = sendTime
	}
}

// getTokenRate returns what a success earns during the probe. Unless the host has been
// down, the rate grows while nothing fails, to find the spare capacity.
func (p *overloadProbe) getTokenRate(now time.Time) float64 {
	if p.hostWasDown {
		return probeTokenRate
	}
	doublings := min(max(now.Sub(p.lastFailure)/rateDoublingTime, 0), maxRateDoublings)
	return probeTokenRate * float64(int(1)<<doublings)
}
