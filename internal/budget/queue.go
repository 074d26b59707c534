package budget

import (
	"cmp"
	"time"
)

const (
	// tickInterval is how often the rules about time run while a call is queued.
	tickInterval = 100 * time.Millisecond
	// maxQueueLength holds a 10 s restart at 2,000 calls a second. It bounds each
	// queue, and all the queues of a host hold twice as many.
	maxQueueLength = 20_000
	// queueTimeout covers a restart, with time to drain the queue.
	queueTimeout = 14 * time.Second
	// backlogGrowthWindow is how recently a call must have first failed for the backlog to count as growing.
	backlogGrowthWindow = time.Second
	// maxWindowWait bounds the time that a closed rate-limit window adds to queueTimeout.
	maxWindowWait = time.Hour

	// The interval between probes is the time since the last success over
	// probeIntervalDivisor, within these bounds. Frequent probes from a large fleet could
	// keep a server down.
	minProbeInterval, maxProbeInterval = time.Second, 3 * time.Second
	probeIntervalDivisor               = 4
	// First attempts have stopped after stoppedIdleGaps of their usual gap, or after maxStoppedTime.
	stoppedIdleGaps, maxStoppedTime = 40, 5 * time.Second
)

func (s *state) countQueued() int { return s.queue.Len() + s.outlierCount }

// TryAcquire always grants a permit to a call that is the only one failing.
func (s *state) TryAcquire(now time.Time, w *waiter) (granted bool) {
	if s.failingCalls == 1 && w.Request.firstQueued.IsZero() {
		return true
	}
	return s.spendToken(now, w)
}

// Enqueue rejects w if its queue is full.
func (s *state) Enqueue(now time.Time, w *waiter) {
	w.Request.firstQueued = cmp.Or(w.Request.firstQueued, now)
	destination := &s.queue
	if outlier := s.outliers.findOutlier(s.loadFingerprints(&w.Request.attempt)); outlier != nil {
		destination = &outlier.queue
	}
	if destination.Len() >= maxQueueLength || s.countQueued() >= 2*maxQueueLength {
		return
	}
	s.moveWaiter(w, destination)
	s.grantPermits(now)
	s.grantProbe(now)
}

// Dequeue removes w from whichever queue it is in, if any.
func (s *state) Dequeue(_ time.Time, w *waiter) { s.moveWaiter(w, nil) }

// Dispatch runs the rules about time on each tick. Tokens are handed out as they are earned.
func (s *state) Dispatch(now time.Time) (nextCheck time.Time) {
	if !s.nextTick.IsZero() && !now.Before(s.nextTick) {
		s.nextTick = time.Time{}
		s.runTick(now)
	}
	if s.countQueued() == 0 {
		s.nextTick = time.Time{}
	} else if s.nextTick.IsZero() {
		// The jitter keeps one process from always probing just after another.
		s.nextTick = now.Add(s.jitter.PickDuration(tickInterval/2, tickInterval*3/2))
	}
	return s.nextTick
}

// GetQueueTimeout lets w stay longer if the backlog is not growing. The callers are
// then a pool of workers, and a worker whose call fails only takes the next job.
func (s *state) GetQueueTimeout(now time.Time, w *waiter) time.Duration {
	call := &w.Request
	waited := min(now.Sub(call.firstQueued), now.Sub(s.getLastSimilarSuccess(w))) - 2*s.failureLatency
	if call.failure.serverDelay > 0 {
		waited -= min(s.longestServerDelay, maxWindowWait) // no success is due while a window is closed
	}
	backlogGrowing := now.Sub(s.lastNewCall) < backlogGrowthWindow
	switch {
	case call.isPaced:
		return queueTimeout
	case waited < queueTimeout, backlogGrowing && waited < queueTimeout+backlogGrowthWindow:
		return queueTimeout - waited
	case call.failure.isRateLimit(), !s.lastRetrySuccess.IsZero() && w.IsIn(&s.queue):
		return queueTimeout // behind a rate limit, only the call's MaxElapsed ends the wait
	default:
		return 2*queueTimeout + 2*s.failureLatency - waited
	}
}

// moveWaiter takes w out of its queue, if any, and adds it to destination unless that is nil.
func (s *state) moveWaiter(w *waiter, destination *queue) {
	if w.IsQueued() && !w.IsIn(&s.queue) {
		s.outlierCount--
	}
	w.LeaveQueue()
	if destination == nil {
		return
	}
	destination.Add(w)
	if destination != &s.queue {
		s.outlierCount++
	}
}

func (s *state) grantPermit(w *waiter) {
	s.moveWaiter(w, nil)
	w.Grant()
}

func (s *state) runTick(now time.Time) {
	s.creditAdmittedAttempts(now)
	s.updateOverloadProbe(now)
	s.grantPermits(now)
	s.grantProbe(now)
	s.grantOutlierProbe(now)
}

func (s *state) spendToken(now time.Time, w *waiter) (spent bool) {
	if s.tokens < 1 || s.outliers.findOutlier(w.Request.fingerprints) != nil || s.isWindowAboutToReset(now, w) {
		return false
	}
	s.tokens--
	s.lastPermit = now
	return true
}

// isWindowAboutToReset reports whether w should wait for calls that are about to wake.
// Retry-After is in whole seconds, so an older call may wake just after a window's
// quota has been used.
func (s *state) isWindowAboutToReset(now time.Time, w *waiter) bool {
	untilReset := s.windowResetTime.Sub(now)
	return w.Request.failure.serverDelay > 0 && untilReset > 0 && untilReset <= retryAfterResolution
}

// grantPermits spends the tokens on the oldest calls. After an overload it serves the
// newest instead, because the backlog may never drain.
func (s *state) grantPermits(now time.Time) {
	for s.queue.Len() > 0 {
		next := s.queue.GetOldest()
		if s.probe.running && s.probe.hostWasDown && !next.Request.failure.isRateLimit() {
			next = s.queue.GetNewest()
		}
		if outlier := s.outliers.findOutlier(next.Request.fingerprints); outlier != nil {
			s.moveWaiter(next, &outlier.queue)
			continue
		}
		spent := s.spendToken(now, next)
		if !spent {
			return
		}
		s.grantPermit(next)
	}
}

// grantProbe releases the oldest call without a token, if no first attempts are testing the host.
func (s *state) grantProbe(now time.Time) {
	oldest := s.queue.GetOldest()
	if oldest == nil || !s.haveFirstAttemptsStopped(now, 0) || s.isWindowAboutToReset(now, oldest) {
		return
	}
	minInterval := minProbeInterval
	if !s.lastRetrySuccess.IsZero() {
		minInterval = tickInterval // as behind a rate limit, which refills with time
	}
	if now.Sub(s.lastPermit) >= computeProbeInterval(now.Sub(s.lastSuccess), minInterval) {
		s.lastPermit = now
		s.grantPermit(oldest)
	}
}

// grantOutlierProbe releases one call from the queue of an outlier that is due a probe.
func (s *state) grantOutlierProbe(now time.Time) {
	if s.outlierCount == 0 {
		return
	}
	for _, group := range s.outliers.groups {
		if group.queue.Len() > 0 && now.Sub(group.lastAttempt) >= computeProbeInterval(now.Sub(group.firstFailure), minProbeInterval) {
			group.lastAttempt = now
			s.grantPermit(group.queue.GetOldest())
			return
		}
	}
}

func computeProbeInterval(sinceSuccess, minInterval time.Duration) time.Duration {
	return min(max(sinceSuccess/probeIntervalDivisor, minInterval), maxProbeInterval)
}

// haveFirstAttemptsStopped reports whether none has been sent for unusually long, and for at least minGap.
func (s *state) haveFirstAttemptsStopped(now time.Time, minGap time.Duration) bool {
	return now.Sub(s.lastFirstAttempt) >= min(max(stoppedIdleGaps*s.meanIdleGap, minGap), maxStoppedTime)
}

// getLastSimilarSuccess returns about when a call like w last succeeded.
func (s *state) getLastSimilarSuccess(w *waiter) time.Time {
	if outlier := s.outliers.findOutlier(w.Request.fingerprints); outlier != nil {
		return outlier.firstFailure
	}
	return s.lastSuccess
}
