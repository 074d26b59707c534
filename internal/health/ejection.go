package health

import (
	"slices"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/latency"
)

const (
	// An origin is ejected when the penalties of its last windowSize attempts reach ejectionPenalty.
	windowSize                                      = 10
	failurePenalty, overduePenalty, ejectionPenalty = 3, 2, 6
	// restoreSuccesses in a row restore a half-open origin.
	restoreSuccesses = 10

	// A probe is due after minEjectionTime, doubled for each failed probe, up to maxEjectionTime.
	minEjectionTime, maxEjectionTime = 10 * time.Second, time.Minute
	// A failed probe may lose a write, so a write waits writeProbeFactor times as long.
	writeProbeFactor = 1.5
	// A probe is due sooner once enough calls have been diverted.
	readProbeInterval, readProbeCalls   = 5 * time.Second, 16
	writeProbeInterval, writeProbeCalls = 10 * time.Second, 48

	// maxTimedSends bounds the attempts in flight that are checked before they end.
	maxTimedSends = 8

	// An attempt is overdue after overdueFactor times the overdueQuantile of its route's
	// latency. MinOverdueTime keeps a scheduling pause from counting on a fast network.
	overdueQuantile, overdueFactor, minOverdueTime = 0.9, 2, 100 * time.Millisecond
	// Until a route has minRouteSamples, an attempt also gets the caller's remaining time
	// over coldDeadlineDivisor, within these bounds.
	minRouteSamples, coldDeadlineDivisor   = 8, 16
	minColdOverdueTime, maxColdOverdueTime = 250 * time.Millisecond, 2 * time.Second
)

// ComputeOverdueTime returns how long an attempt on route may take before it counts
// against its origin. Remaining is the time until the caller's deadline.
func ComputeOverdueTime(record *latency.Record, route latency.Route, remaining time.Duration) time.Duration {
	ofRoute, ofHost := record.EstimateQuantile(route, overdueQuantile)
	overdueTime := max(clock.Scale(ofRoute.Latency, overdueFactor), minOverdueTime)
	if ofRoute.SampleCount >= minRouteSamples {
		return overdueTime
	}
	coldTime := min(max(remaining/coldDeadlineDivisor, minColdOverdueTime), maxColdOverdueTime)
	return max(overdueTime, coldTime, clock.Scale(ofHost.Latency, overdueFactor))
}

// A Send is an attempt that its origin is timing. The origin's lock covers it.
type Send struct {
	sendTime    time.Time
	overdueTime time.Time
	counted     bool // it was found overdue before it ended
}

// ejection is the state machine of outlier ejection. It has no lock, and reads no clock.
type ejection struct {
	penalties [windowSize]uint8 // of the latest attempts; a ring
	nextIndex int
	inFlight  []*Send // up to maxTimedSends that are not yet counted

	ejectionTime   time.Time     // zero unless the origin is ejected or half-open
	lastProbe      time.Time     // or the ejection, or the failure that ended a half-open state
	probeBackoff   time.Duration // the longest wait for the next probe
	divertedCalls  int           // since lastProbe
	probeSuccesses int           // above zero while the origin is half-open
}

func (e *ejection) isEjected() bool { return !e.ejectionTime.IsZero() }

// admitCall reports whether a call may use the origin, as usual or as a probe.
func (e *ejection) admitCall(now time.Time, probe ProbePolicy) (admitted bool) {
	e.countOverdueSends(now)
	if !e.isEjected() {
		return true
	}
	if e.probeSuccesses > 0 {
		return len(e.inFlight) == 0
	}
	if probe == NoProbe {
		return false
	}
	minInterval, minCalls := readProbeInterval, readProbeCalls
	maxInterval := e.probeBackoff
	if probe == WriteProbe {
		minInterval, minCalls = writeProbeInterval, writeProbeCalls
		maxInterval = clock.Scale(maxInterval, writeProbeFactor)
	}
	elapsed := now.Sub(e.lastProbe)
	if elapsed < maxInterval && (elapsed < minInterval || e.divertedCalls < minCalls) {
		e.divertedCalls++
		return false
	}
	e.scheduleProbe(now)
	return true
}

func (e *ejection) scheduleProbe(now time.Time) {
	e.lastProbe = now
	e.divertedCalls = 0
	e.probeBackoff = min(max(2*e.probeBackoff, minEjectionTime), maxEjectionTime)
}

func (e *ejection) recordSend(now time.Time, overdueAfter time.Duration) *Send {
	send := &Send{sendTime: now, overdueTime: now.Add(overdueAfter)}
	if len(e.inFlight) < maxTimedSends {
		e.inFlight = append(e.inFlight, send)
	}
	return send
}

// countOverdueSends finds a silent origin without waiting for its attempts to time out.
func (e *ejection) countOverdueSends(now time.Time) {
	for _, send := range e.inFlight {
		if now.After(send.overdueTime) {
			send.counted = true
			e.recordPenalty(now, send, overduePenalty)
		}
	}
	e.inFlight = slices.DeleteFunc(e.inFlight, func(send *Send) bool { return send.counted })
}

func (e *ejection) recordResult(now time.Time, send *Send, outcome hoststate.Outcome) {
	e.inFlight = slices.DeleteFunc(e.inFlight, func(other *Send) bool { return other == send })
	switch {
	case send.counted && outcome.IsError():
		e.recordPenalty(now, send, failurePenalty-overduePenalty)
	case send.counted:
	case outcome.IsError():
		e.recordPenalty(now, send, failurePenalty)
	case now.After(send.overdueTime):
		e.recordPenalty(now, send, overduePenalty)
	case outcome != hoststate.Canceled:
		e.recordPenalty(now, send, 0)
	}
}

// recordPenalty counts one attempt. A penalty of zero is a success.
func (e *ejection) recordPenalty(now time.Time, send *Send, penalty uint8) {
	switch {
	case !e.isEjected():
		e.addToWindow(now, penalty)
	case send.sendTime.Before(e.lastProbe): // it says nothing about the origin since then
	case penalty == 0:
		e.probeSuccesses++
		if e.probeSuccesses == restoreSuccesses {
			e.restore()
		}
	case e.probeSuccesses > 0:
		e.probeSuccesses = 0
		e.lastProbe = now
		e.divertedCalls = 0
	}
}

func (e *ejection) addToWindow(now time.Time, penalty uint8) {
	e.penalties[e.nextIndex] = penalty
	e.nextIndex = (e.nextIndex + 1) % windowSize
	var total uint8
	for _, recent := range e.penalties {
		total += recent
	}
	if total >= ejectionPenalty {
		e.recordOutage(now)
	}
}

// recordOutage ejects the origin, unless it is ejected already.
func (e *ejection) recordOutage(now time.Time) {
	if !e.isEjected() {
		e.ejectionTime = now
		e.scheduleProbe(now)
	}
}

// restore ends any ejection.
func (e *ejection) restore() {
	if e.isEjected() {
		*e = ejection{inFlight: e.inFlight}
	}
}
