package budget

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// initialTokens lets a few calls fail together, yet a fleet cannot overload a server.
	initialTokens = 10
	// retryReward is enough to drain a backlog with half of the backends dead.
	retryReward = 2
	// rateLimitedRetryReward is low because a rate limit rejects every retry beyond one for each success.
	rateLimitedRetryReward = 1.1
	// After this many failed retries, a first attempt earns half a token. A healthy route
	// therefore cannot pay for the retries of an unhealthy one.
	halfRewardFailedRetries = 4
	// After this many failed retries with none succeeding, the host is taken to be down.
	outageFailedRetries = 12

	// recoverySuccesses in a row end a host's failing state.
	recoverySuccesses = 8
	// idleResetTime without a failing call resets the state.
	idleResetTime = 5 * time.Second
	// smoothingSamples is the length of the moving averages.
	smoothingSamples = 8
	// minAdmissionTime is the least that an attempt must run to count as admitted.
	minAdmissionTime = 500 * time.Millisecond
	// retryAfterResolution is the unit of Retry-After. A delay this short names no window.
	retryAfterResolution = time.Second
	// With up to this many failing calls none can starve another, so fingerprints are not computed.
	maxCallsWithoutFingerprints = 2
)

// state is what is known about one host. It implements [admission.Limiter].
type state struct {
	tokens       float64
	failingCalls int   // that have failed and not ended
	queue        queue // of those, the ones that wait for tokens
	outlierCount int   // and the number that wait in the queue of an outlier
	outliers     outlierDetector
	probe        overloadProbe
	inFlight     []*attempt // tracked attempts, oldest first
	jitter       clock.Jitter
	nextTick     time.Time // zero unless a call is queued

	consecutiveSuccesses int
	failedRetries        int           // since the last successful retry
	failureLatency       time.Duration // how long a failure takes; zero if unknown
	longestServerDelay   time.Duration // that any call has received
	windowResetTime      time.Time     // when the server-requested delays end
	meanIdleGap          time.Duration // the usual time without a success before a first attempt

	lastSuccess      time.Time
	lastRetrySuccess time.Time
	lastFailure      time.Time
	lastNewCall      time.Time // the latest first failure of a call
	lastFirstAttempt time.Time
	lastPermit       time.Time
}

func (s *state) isIdle(now time.Time) bool {
	return s.failingCalls == 0 && now.Sub(s.lastFailure).Abs() > idleResetTime
}

// addCall counts a call's first failure, and returns its waiter.
func (s *state) addCall(now time.Time, jitter clock.Jitter) *waiter {
	if s.isIdle(now) {
		*s = state{tokens: initialTokens, lastSuccess: now, jitter: jitter}
	}
	s.failingCalls++
	s.lastNewCall = now
	return admission.NewWaiter(now, request{failureTime: now, renewalTime: now})
}

// removeCall counts the end of a failing call. An idle host keeps nothing that can grow.
func (s *state) removeCall() {
	s.failingCalls--
	if s.failingCalls == 0 {
		s.inFlight = nil
		s.outliers = outlierDetector{}
	}
}

// loadFingerprints returns the fingerprints of a, and computes them if they are needed.
func (s *state) loadFingerprints(a *attempt) []fingerprint {
	needed := s.failingCalls > maxCallsWithoutFingerprints || len(s.outliers.groups) > 0
	if needed && a.fingerprints == nil && a.req != nil {
		a.fingerprints = computeFingerprints(a.req)
	}
	return a.fingerprints
}

// recordSend returns a record of a for creditAdmittedAttempts, or nil if no queued
// call could gain from one.
func (s *state) recordSend(now time.Time, a *attempt) *attempt {
	if a.number == 1 {
		idleGap := min(now.Sub(s.lastFirstAttempt), now.Sub(s.lastSuccess), time.Second)
		s.meanIdleGap += (idleGap - s.meanIdleGap) / smoothingSamples
		s.lastFirstAttempt = now
		s.probe.recordFirstAttempt()
	}
	if a.number == 1 && s.queue.Len() == 0 {
		return nil
	}
	for len(s.inFlight) > 0 && (s.inFlight[0].settled || len(s.inFlight) > maxQueueLength) {
		s.inFlight = s.inFlight[1:]
	}
	tracked := &attempt{fingerprints: s.loadFingerprints(a), number: a.number, sendTime: now, failure: a.failure}
	s.inFlight = append(s.inFlight, tracked)
	return tracked
}

func (s *state) recordSuccess(now time.Time, a *attempt) {
	s.consecutiveSuccesses++
	s.lastSuccess = now
	if a.number > 1 {
		s.failedRetries = 0
		s.lastRetrySuccess = now
		s.probe.recordRetrySuccess()
	}
	for _, cleared := range s.outliers.recordSuccess(s.loadFingerprints(a)) {
		for cleared.queue.Len() > 0 {
			s.moveWaiter(cleared.queue.GetOldest(), &s.queue)
		}
	}
	s.updateOverloadProbe(now)
	// The cap keeps a healthy period from saving tokens for an outage.
	maxTokens := float64(initialTokens + s.failingCalls - s.outlierCount)
	s.tokens = min(s.tokens+s.computeReward(now, a), maxTokens)
	s.grantPermits(now)
}

// computeReward returns the tokens that the success of a earns.
func (s *state) computeReward(now time.Time, a *attempt) float64 {
	latency := now.Sub(a.sendTime)
	// A retry that is much faster or slower than the timeouts did not wait in the same server queue.
	farFromTimeout := s.probe.timeoutBacklog && a.number > 1 && (latency < s.failureLatency/3 || latency > s.failureLatency*3/2)
	switch {
	case s.probe.running && !farFromTimeout:
		return s.probe.getTokenRate(now)
	case a.number == 1:
		return 1 / (1 + float64(s.failedRetries)/halfRewardFailedRetries)
	case a.failure.isRateLimit():
		return rateLimitedRetryReward
	default:
		return retryReward
	}
}

// recordFailure counts the failure of w.Request.attempt. W must not be queued.
func (s *state) recordFailure(now time.Time, w *waiter) {
	call := &w.Request
	fingerprints := s.loadFingerprints(&call.attempt)
	s.consecutiveSuccesses = 0
	s.lastFailure = now
	s.recordServerDelay(now, call.failure.serverDelay)
	if !call.sendTime.IsZero() {
		latency := now.Sub(call.sendTime)
		s.failureLatency = max(latency, s.failureLatency+(latency-s.failureLatency)/smoothingSamples)
	}
	if call.number > 1 && s.outliers.findOutlier(fingerprints) == nil {
		s.failedRetries++
		if s.lastRetrySuccess.After(call.failureTime) {
			s.probe.recordRetryFailure()
		}
	}
	if !s.lastSuccess.After(call.failureTime) {
		w.EnqueueTime = now // in an outage, calls share the probes, so that none uses up its attempts
	}
	call.failureTime = now
	failedBefore := s.outliers.recordFailure(now, fingerprints, call.number)
	if s.failedRetries > outageFailedRetries {
		s.probe.independentFailureCount = 0 // while nothing succeeds, a failure shows nothing
	} else if !failedBefore {
		s.probe.recordProbeFailure(now, call.sendTime, s.failureLatency)
	}
}

func (s *state) recordServerDelay(now time.Time, delay time.Duration) {
	s.longestServerDelay = max(s.longestServerDelay, delay)
	if delay > retryAfterResolution && delay > s.windowResetTime.Sub(now) {
		s.windowResetTime = now.Add(delay)
	}
}

// creditAdmittedAttempts counts as a success each attempt that has run much longer
// than failures take, so that a slow call earns tokens before it ends.
func (s *state) creditAdmittedAttempts(now time.Time) {
	admissionTime := max(2*s.failureLatency, minAdmissionTime)
	if oldest := s.queue.GetOldest(); s.failureLatency == 0 && oldest != nil && oldest.Request.failure.isTimeout() {
		admissionTime = queueTimeout // how long a timeout takes is not known yet
	}
	for len(s.inFlight) > 0 {
		oldest := s.inFlight[0]
		if !oldest.settled && now.Sub(oldest.sendTime) < admissionTime {
			return
		}
		alreadyCounted := oldest.settle()
		if !alreadyCounted {
			s.recordSuccess(now, oldest)
		}
		s.inFlight = s.inFlight[1:]
	}
}
