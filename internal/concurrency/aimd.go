package concurrency

import "time"

const (
	// The limit is multiplied by these after a timeout and after a 503, at most once in a round
	// trip. After a late success the factor is target over latency, and at least minLateFactor.
	timeoutFactor, rejectionFactor, minLateFactor = 0.5, 0.85, 0.7
	// In a round trip the limit grows by up to maxGrowth of itself, less as the latency nears
	// its target. If the server has no queue, it grows by idleGrowth.
	maxGrowth, idleGrowth = 0.25, 0.6
	// minLimit is a fraction of a permit.
	minLimit, minInitialLimit = 1.0 / 32, 1
	// The limit grows only up to growthHeadroom times the demand.
	growthHeadroom = 2
	// Limiting is ineffective if the limit has fallen by this factor while some attempts kept succeeding.
	ineffectiveReduction = 12
)

// An aimdLimit is the limit and the rules that adapt it. The zero value is inactive.
type aimdLimit struct {
	value        float64
	lastDecrease time.Time
	// succeededSinceDecrease tells a host that still works from one that is draining a backlog.
	succeededSinceDecrease bool
	// reduction is the factor by which the limit has fallen while the host worked, less its growth.
	reduction float64
}

func newLimit(now time.Time, value float64) aimdLimit {
	return aimdLimit{value: max(value, minInitialLimit), lastDecrease: now, reduction: 1}
}

func (l *aimdLimit) isActive() bool { return l.value > 0 }

func (l *aimdLimit) isIneffective() bool { return l.isActive() && l.reduction >= ineffectiveReduction }

// decrease ignores an attempt that was sent before the last decrease took effect.
func (l *aimdLimit) decrease(now, sendTime time.Time, factor float64) {
	if !l.isActive() || sendTime.Before(l.lastDecrease) {
		return
	}
	if l.succeededSinceDecrease {
		l.reduction /= factor
	}
	l.value = max(l.value*factor, minLimit)
	l.lastDecrease = now
	l.succeededSinceDecrease = false
}

// increase adds one success's part of a growth by rate in each round trip. Demand is the
// attempts that are in flight or queued.
func (l *aimdLimit) increase(rate float64, demand int) {
	growth := rate * min(l.value, 1)
	l.reduction = max(l.reduction*l.value/(l.value+growth), 1)
	if l.value < growthHeadroom*float64(demand) {
		l.value += growth
	}
}
