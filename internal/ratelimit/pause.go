package ratelimit

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A pause stops every call on a key, after a rejection.
type pause struct {
	start, end time.Time
	// confirmTime is when a second request was last rejected during it, or zero.
	confirmTime time.Time
	probeTime   time.Time // when the probe in flight was sent, or zero
}

// extend makes the pause last for at least duration from now. Only a delay of about the
// same length confirms a pause. Any other is about another limit.
func (p *pause) extend(now time.Time, duration time.Duration) {
	remaining := p.end.Sub(now)
	switch {
	case remaining <= 0 || duration/2 > p.end.Sub(p.start):
		*p = pause{start: now, end: now.Add(duration)}
	case duration > remaining/2:
		p.confirmTime = now
		p.end = getLater(p.end, now.Add(duration))
	}
}

func (p *pause) isUnverified(now time.Time) bool {
	return p.confirmTime.IsZero() && p.end.Sub(now) > resetRounding
}

// findPermitTime lets one call through a pause that is long, or that would fail a waiter: at once
// if it is unconfirmed, and otherwise at growing intervals.
func (p *pause) findPermitTime(now time.Time, probeRequested bool) time.Time {
	isLong := p.end.Sub(now) > maxUnverifiedWait
	switch {
	case !p.probeTime.IsZero():
		return p.end
	case p.isUnverified(now) && (isLong || probeRequested):
		return p.start
	case isLong:
		return getEarlier(p.start.Add(max(clock.Scale(p.confirmTime.Sub(p.start), probeGrowth), maxFirstProbeOffset)), p.end)
	default:
		return p.end
	}
}

func (p *pause) recordSend(now time.Time) {
	if now.Before(p.end) {
		p.probeTime = now
	}
}

// recordResponse ends the pause if r is that of its probe, unless r has a long delay too.
func (p *pause) recordResponse(r response) {
	if !r.tracked || !r.sendTime.Equal(p.probeTime) {
		return
	}
	p.probeTime = time.Time{}
	if r.retryAfter <= p.end.Sub(r.receiveTime)/2 {
		*p = pause{}
	}
}
