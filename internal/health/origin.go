// Package health owns the choice of where an attempt goes: which origin of a failover
// group, and whether its connection should be replaced. Failover and the circuit breaker
// read the same [Origin].
//
// # Outlier ejection
//
// An origin that has alternatives is ejected when, of its last ten attempts, two failed or
// three were overdue. Calls then pass it over, except for probes. After a successful probe
// it is half-open: it gets one call at a time, and ten successes restore it.
//
// This differs from Envoy's and gRPC's outlier detection in two ways. It judges each result
// as it arrives, so it works at one call in five seconds. And a probe is due after a number
// of diverted calls as well as after a backoff, so heavy traffic returns within seconds
// while light traffic loses few calls to probes.
//
// # Circuit breaker
//
// Passing over an origin costs little, and rejecting calls costs much. So the breaker needs
// an origin to be down: it has failed more times in a row than its usual error rate
// explains. Slowness does not count, and one success ends it.
package health

import (
	"math"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

const (
	// An origin is down after a run of failures whose probability, at its usual error
	// rate, is below downProbability. The run is at least minDownRun and at most maxDownRun.
	downProbability        = 1e-6
	minDownRun, maxDownRun = 5, 20
	// The usual error rate is a moving average, over runSmoothing successes, of the failures
	// before each. A run counts as at most maxAveragedRun, so an outage changes it little.
	runSmoothing, maxAveragedRun = 16, 3
	// unhealthyRun failures in a row make an origin unhealthy in its statistics.
	unhealthyRun = 2
	// maxFailureGap is the longest time between two failures of one outage. Nothing is known
	// about a longer gap.
	maxFailureGap = time.Minute
	// One response's delay applies to other calls for at most this long, because it may be
	// about that request alone. The bound is shorter where those calls would be rejected.
	maxFailoverDelay, maxRejectingDelay = time.Hour, time.Minute
)

// A Status says whether an origin should get an attempt. Lower is better.
type Status uint8

// The statuses of an origin.
const (
	Available Status = iota // it is healthy, or the attempt is its probe
	Ejected                 // it is slow, or fails some calls
	Delayed                 // it is inside a server-requested delay
	Down                    // it fails every call

	delayedForCall // it has asked the picking call itself to wait
	unusable       // there is no such origin
)

// An Origin is the health of one origin. It is safe for concurrent use, and its zero value
// is healthy. Its methods that only read treat a nil Origin as healthy too, and so does AdmitCall.
type Origin struct {
	mu sync.Mutex

	consecutiveFailures   int
	meanFailureRun        float64
	outageStart           time.Time // the first failure since the last success
	lastFailure           time.Time
	lastSuccess           time.Time
	lastSuccessCredential uint64
	delayStart            time.Time // of the latest server-requested delay
	delayEnd              time.Time // until when calls that have other origins pass this one over
	rejectionEnd          time.Time // until when the circuit breaker rejects calls

	ejection        ejection
	reportedEjected bool // as RecordResult last reported it
}

// A Result is what one attempt showed about its origin.
type Result struct {
	Outcome hoststate.Outcome
	// RequestedDelay is the server's own, and EstimatedDelay is derived from its quota headers.
	RequestedDelay, EstimatedDelay time.Duration
	Credential                     uint64    // a hash
	SendTime                       time.Time // zero if unknown
	// Send is nil unless the call has other origins.
	Send *Send
}

// A Change is a transition of an origin.
type Change uint8

// The transitions that RecordResult reports.
const (
	Unchanged Change = iota
	WasEjected
	WasRestored
)

// A ProbePolicy says how readily a call may be used to test an ejected origin.
type ProbePolicy uint8

// The probe policies.
const (
	ReadProbe  ProbePolicy = iota // a failed probe is retried elsewhere
	WriteProbe                    // a failed probe may lose the call
	NoProbe
)

// AdmitCall returns the origin's status for one call. If that call is admitted as a probe,
// the next probe is not due for a while.
func (o *Origin) AdmitCall(now time.Time, probe ProbePolicy) Status {
	if o == nil {
		return Available
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Before(o.delayEnd) {
		return Delayed
	}
	admitted := o.ejection.admitCall(now, probe)
	switch {
	case admitted:
		return Available
	case o.isDownLocked():
		return Down
	default:
		return Ejected
	}
}

// RecordSend starts to time an attempt of a call that has other origins. The attempt
// counts against the origin if it has no response within overdueAfter.
func (o *Origin) RecordSend(now time.Time, overdueAfter time.Duration) *Send {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ejection.recordSend(now, overdueAfter)
}

// RecordResult counts the end of an attempt. It reports each transition once.
func (o *Origin) RecordResult(now time.Time, result Result) Change {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case result.Outcome.IsError():
		o.recordFailureLocked(now)
	case result.Outcome != hoststate.Canceled:
		o.recordResponseLocked()
	}
	if result.Outcome == hoststate.Success {
		o.lastSuccess, o.lastSuccessCredential = now, result.Credential
	}
	o.recordDelayLocked(now, result)
	switch {
	case result.Send != nil:
		o.ejection.recordResult(now, result.Send, result.Outcome)
	case o.isDownLocked():
		o.ejection.recordOutage(now)
	case o.consecutiveFailures == 0:
		o.ejection.restore()
	}
	return o.takeChangeLocked()
}

func (o *Origin) recordFailureLocked(now time.Time) {
	if o.consecutiveFailures == 0 || now.Sub(o.lastFailure) > maxFailureGap {
		o.outageStart = now
	}
	o.consecutiveFailures++
	o.lastFailure = now
}

func (o *Origin) recordResponseLocked() {
	run := float64(min(o.consecutiveFailures, maxAveragedRun))
	o.meanFailureRun += (run - o.meanFailureRun) / runSmoothing
	o.consecutiveFailures = 0
}

// recordDelayLocked starts a server-requested delay, or ends one that a later attempt has disproved.
func (o *Origin) recordDelayLocked(now time.Time, result Result) {
	if result.Outcome == hoststate.Success {
		if result.SendTime.IsZero() || result.SendTime.After(o.delayStart) {
			o.delayEnd, o.rejectionEnd = time.Time{}, time.Time{}
		}
		return
	}
	o.extendDelayLocked(now, min(max(result.RequestedDelay, result.EstimatedDelay), maxFailoverDelay))
	if end := now.Add(min(result.RequestedDelay, maxRejectingDelay)); end.After(o.rejectionEnd) {
		o.rejectionEnd = end
	}
}

// IsRejecting reports whether a circuit breaker should honor a delay that the origin requested.
func (o *Origin) IsRejecting(now time.Time) bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return now.Before(o.rejectionEnd)
}

// RecordDelay makes calls that have other origins pass this one over, because its rate limit admits none for delay.
func (o *Origin) RecordDelay(now time.Time, delay time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.extendDelayLocked(now, min(delay, maxFailoverDelay))
}

func (o *Origin) extendDelayLocked(now time.Time, delay time.Duration) {
	if delay > 0 && now.Add(delay).After(o.delayEnd) {
		o.delayStart, o.delayEnd = now, now.Add(delay)
	}
}

func (o *Origin) takeChangeLocked() Change {
	ejected := o.ejection.isEjected()
	if ejected == o.reportedEjected {
		return Unchanged
	}
	o.reportedEjected = ejected
	if ejected {
		return WasEjected
	}
	return WasRestored
}

// IsDown reports whether the origin fails every call.
func (o *Origin) IsDown() bool {
	if o == nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.isDownLocked()
}

func (o *Origin) isDownLocked() bool {
	if o.consecutiveFailures < minDownRun {
		return false
	}
	errorRate := o.meanFailureRun / (1 + o.meanFailureRun)
	return o.consecutiveFailures >= maxDownRun || math.Pow(errorRate, float64(o.consecutiveFailures)) < downProbability
}

// GetOutageDuration returns for how long the origin has only failed, or zero.
func (o *Origin) GetOutageDuration() time.Duration {
	if o == nil {
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.consecutiveFailures == 0 {
		return 0
	}
	return o.lastFailure.Sub(o.outageStart)
}

// GetLastSuccess returns the time of the latest success if it had credential, and otherwise zero.
func (o *Origin) GetLastSuccess(credential uint64) time.Time {
	if o == nil {
		return time.Time{}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lastSuccessCredential != credential {
		return time.Time{}
	}
	return o.lastSuccess
}

// GetLastSuccessTime returns zero if no success was recorded.
func (o *Origin) GetLastSuccessTime() time.Time {
	if o == nil {
		return time.Time{}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lastSuccess
}

// A Snapshot is the state of an Origin at one time.
type Snapshot struct {
	Healthy             bool
	ConsecutiveFailures int
	EjectionTime        time.Time // zero unless the origin is ejected
	DelayEnd            time.Time // zero unless the origin is inside a server-requested delay
}

// TakeSnapshot returns the origin's state at now.
func (o *Origin) TakeSnapshot(now time.Time) Snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	snapshot := Snapshot{
		Healthy:             !o.ejection.isEjected() && o.consecutiveFailures < unhealthyRun,
		ConsecutiveFailures: o.consecutiveFailures,
		EjectionTime:        o.ejection.ejectionTime,
	}
	if now.Before(o.delayEnd) {
		snapshot.DelayEnd = o.delayEnd
	}
	return snapshot
}
