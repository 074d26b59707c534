package hedge

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/latency"
)

const (
	// Fewer latencies than minQuantileSamples say little about a high quantile.
	minQuantileSamples = 20

	// An adaptive hedge is sent after slowFactor times the slowQuantile of its route's
	// latency, or sooner if only deadlineDivisor times that is left.
	slowQuantile, slowFactor, deadlineDivisor = 0.9, 2, 3
	// With n samples the factor is larger by sampleMargin/n, since the quantile may be too low.
	sampleMargin = 4
	// minAdaptiveDelay keeps a scheduling pause from causing a hedge on a fast network.
	minAdaptiveDelay = 5 * time.Millisecond
	// maxColdDelay is the delay when there is neither a sample nor a deadline.
	maxColdDelay = 10 * time.Second
	// A copy that has less than minTimeFactor times the quantile left is unlikely to finish.
	minTimeFactor = 0.5
	// retryMarginFactor times the quantile is enough for a last attempt.
	retryMarginFactor = 1.5
)

// ComputeQuantileDelay returns the quantile of the host's latencies, or clock.Forever while too few are known.
func ComputeQuantileDelay(record *latency.Record, quantile float64) time.Duration {
	_, ofHost := record.EstimateQuantile(0, quantile)
	if ofHost.SampleCount < minQuantileSamples {
		return clock.Forever
	}
	return ofHost.Latency
}

// A Schedule chooses the delays of one attempt's hedges from the latency of its route.
type Schedule struct {
	estimate latency.Estimate
}

// NewSchedule uses the latency of the whole host if route has no sample.
func NewSchedule(record *latency.Record, route latency.Route) Schedule {
	ofRoute, ofHost := record.EstimateQuantile(route, slowQuantile)
	if ofRoute.SampleCount == 0 {
		return Schedule{latency.Estimate{Latency: ofHost.Latency, SampleCount: min(ofHost.SampleCount, 1)}}
	}
	return Schedule{ofRoute}
}

// ComputeDelay returns the wait before the next hedge, or clock.Forever if there should be
// none. The attempt has run for elapsed, and the caller's deadline is in remaining.
func (s Schedule) ComputeDelay(elapsed, remaining time.Duration) time.Duration {
	slowTime := maxColdDelay
	if s.estimate.SampleCount > 0 {
		slowTime = clock.Scale(s.estimate.Latency, slowFactor+sampleMargin/float64(s.estimate.SampleCount))
	}
	// Later hedges back off, so that a long poll is checked only a few times.
	delay := min(max(slowTime, elapsed/2), remaining/deadlineDivisor)
	delay = max(delay, s.estimate.Latency, minAdaptiveDelay)
	if remaining-delay <= clock.Scale(s.estimate.Latency, minTimeFactor) {
		return clock.Forever
	}
	return delay
}

// GetRetryMargin returns how long before the deadline a last attempt should start, or zero if that is unknown.
func (s Schedule) GetRetryMargin() time.Duration {
	return clock.Scale(s.estimate.Latency, retryMarginFactor)
}
