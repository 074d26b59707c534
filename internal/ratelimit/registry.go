// Package ratelimit spaces attempts to what a server's rate limit allows.
//
// Requests that share a limit have the same key: their origin, their credential and the
// bucket that the server names. Each key that has shown a limit has a queue, served oldest
// first, and three rules that can delay it.
//
// # Quotas
//
// A quota counts down from the server's headers, less the attempts in flight. It is modeled
// as a fixed window until it behaves as a token bucket or a sliding window. See quota.
//
// Headers are estimates, so a quota that would fail a call or delay it for long is verified:
// an attempt is sent early, as a probe. If that is accepted, the quota is ignored from
// then on, and the other two rules take over. See verification.
//
// # Pauses
//
// A Retry-After pauses every call on the key. It may be about one request alone, so a long
// pause is verified too, and holds only once a second request has been rejected.
//
// # Throttle
//
// When rejections that no header explains are frequent, a throttle learns a rate and a
// concurrency by AIMD. It is removed when they stop, or when slowing down does not reduce
// them. See limitDetector and throttle.
package ratelimit

import (
	"iter"
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

// A Registry holds the limits that one transport has met. It is safe for concurrent use,
// and its zero value is ready.
type Registry struct {
	table hoststate.Table[*limiter]
}

// A limiter is the state of one key. The controller's lock covers the other fields.
type limiter struct {
	controller admission.Controller[request]
	state      state
	origin     hoststate.Key // of the last response; a custom key may span several
	buckets    bucketIndex   // of the keys that divide this one
}

func newLimiter() *limiter {
	l := new(limiter)
	l.controller.Init(&l.state)
	return l
}

// IsInUse is part of [hoststate.State].
func (l *limiter) IsInUse() (inUse bool) {
	l.controller.Inspect(func() { inUse = l.state.queue.Len() > 0 })
	return inUse
}

// HasPendingReset is part of [hoststate.State].
func (l *limiter) HasPendingReset(now time.Time) (pending bool) {
	l.controller.Inspect(func() { pending = l.state.isActive(now) })
	return pending
}

// A Snapshot is the state of one key at one time.
type Snapshot struct {
	Rate, Concurrency float64 // that the throttle has learned; zero if there is none
	// These are of the quota that has the smallest share left, if HasQuota.
	HasQuota         bool
	Limit, Remaining float64
	ResetTime        time.Time
}

// TakeSnapshots yields the state of each active limit, with the origin that last used it.
func (r *Registry) TakeSnapshots(now time.Time) iter.Seq2[hoststate.Key, Snapshot] {
	return func(yield func(hoststate.Key, Snapshot) bool) {
		for _, l := range r.table.All(now) {
			var snapshot Snapshot
			var active bool
			var origin hoststate.Key
			l.controller.Inspect(func() {
				snapshot = l.state.takeSnapshot()
				active = l.state.isActive(now)
				origin = l.origin
			})
			if active && !yield(origin, snapshot) {
				return
			}
		}
	}
}

func (s *state) takeSnapshot() Snapshot {
	var snapshot Snapshot
	if s.throttle != nil {
		snapshot.Rate, snapshot.Concurrency = s.throttle.rate.value, s.throttle.concurrency.value
	}
	for i := range s.quotas {
		q := &s.quotas[i]
		if !snapshot.HasQuota || q.remaining/q.size < snapshot.Remaining/snapshot.Limit {
			snapshot.HasQuota = true
			snapshot.Limit, snapshot.Remaining, snapshot.ResetTime = q.size, max(q.remaining, 0), q.resetTime
		}
	}
	return snapshot
}
