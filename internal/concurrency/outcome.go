package concurrency

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

const (
	// The limit aims at a latency of targetShare of the call's timeout. On a host that is
	// always slower, it aims at minTargetBaselines times the baseline latency.
	targetShare, minTargetBaselines = 0.4, 1.25
	// A latency within idleBaselines times the baseline, and within idleTargetShare of the
	// target, shows that the server had no queue.
	idleBaselines, idleTargetShare = 1.5, 0.5
	// A success within fastShare of its timeout shows that the server had no long queue.
	fastShare = 1.0 / 3
	// latencySmoothing is the length of the moving averages of the latency.
	latencySmoothing = 4
)

// recordOutcome ends the permit of w, and adapts the limit.
func (s *state) recordOutcome(now time.Time, w *waiter, outcome hoststate.Outcome) {
	sent := w.Request
	holdsPermit := w.IsIn(&s.inFlight)
	w.LeaveQueue()
	if !holdsPermit { // it was not sent, or it is a long poll
		return
	}
	latency := now.Sub(sent.sendTime)
	switch {
	case outcome == hoststate.Success:
		s.routes.recordSuccess(sent.route)
		s.recordSuccess(now, sent)
		s.updateActivation(now, s.meanLatency)
	case outcome == hoststate.Unavailable:
		s.recordRejection(now, sent)
	case outcome != hoststate.Timeout:
	case sent.timeout != clock.Forever && latency < clock.Scale(sent.timeout, fastShare): // a late retry, which had too little time
	case s.detector.wasOvertaken(sent.sendTime): // a long poll or a lost request, and not the server's queue
	default:
		s.recordLatency(latency)
		s.overloadTimeout = latency
		s.detector.recordTimeout(latency)
		s.limit.decrease(now, sent.sendTime, timeoutFactor)
		s.updateActivation(now, s.getTargetLatency(latency))
	}
}

func (s *state) getTargetLatency(timeout time.Duration) time.Duration {
	return max(clock.Scale(timeout, targetShare), clock.Scale(s.detector.estimateBaseline(), minTargetBaselines))
}

func (s *state) recordSuccess(now time.Time, sent request) {
	latency := now.Sub(sent.sendTime)
	s.recordLatency(latency)
	s.detector.recordSuccess(now, sent, s.limit.isActive())
	if !s.limit.isActive() {
		return
	}
	s.limit.succeededSinceDecrease = true
	targetRatio := latency.Seconds() / s.getTargetLatency(sent.timeout).Seconds()
	demand := s.inFlight.Len() + s.queue.Len() + 1
	switch {
	case targetRatio > 1:
		s.limit.decrease(now, sent.sendTime, max(1/targetRatio, minLateFactor))
	case targetRatio < idleTargetShare && latency <= clock.Scale(s.detector.baselineLatency, idleBaselines):
		s.meanLatency = latency // the earlier latencies are of a queue that has drained
		s.limit.increase(idleGrowth, demand)
	default:
		s.limit.increase(maxGrowth*(1-targetRatio), demand)
	}
}

func (s *state) recordRejection(now time.Time, sent request) {
	isOutlier := s.routes.recordRejection(sent.route)
	if isOutlier {
		return
	}
	if s.meanLatency == 0 { // a rejection's own latency would make the gap between sends too short
		s.meanLatency = min(s.getTargetLatency(sent.timeout), maxSendGap)
	}
	s.detector.recordRejection(now)
	s.limit.decrease(now, sent.sendTime, rejectionFactor)
	s.updateActivation(now, s.meanLatency)
}

func (s *state) recordLatency(latency time.Duration) {
	if s.meanLatency == 0 {
		s.meanLatency = latency
	}
	s.meanLatency += (latency - s.meanLatency) / latencySmoothing
}

// updateActivation starts to limit when an overload is found, and stops when that has not helped.
// By Little's law, the first limit is the recent rate of successes times expectedLatency.
func (s *state) updateActivation(now time.Time, expectedLatency time.Duration) {
	switch {
	case !s.limit.isActive() && s.detector.isOverloaded(now):
		s.limit = newLimit(now, s.detector.estimateSuccessRate(now)*expectedLatency.Seconds())
		s.lastQueued = now
	case s.limit.isIneffective():
		s.limit = aimdLimit{}
		s.detector.recordFalseAlarm(now)
	}
	if s.limit.isActive() {
		s.detector.resetScores()
	}
}
