// Package budget decides when the retries to one host may be sent. It is a token
// bucket that successes refill, as in gRPC's retry throttling, with one difference: a
// retry that finds no token waits in a queue instead of failing, so a restart loses
// no calls.
//
// # Tokens
//
// A host starts with initialTokens, and a retry costs one. A successful retry earns
// two, which drains a backlog faster and faster. A first attempt earns up to one.
// An attempt that runs twice as long as failures take earns at once, so a slow service
// drains its queue too. If no first attempts are being sent, a queued retry is
// released every 0.1 to 3 s as a probe. A call that is the only one failing needs no token.
//
// # Overload probe
//
// From one client, a server that retries keep overloaded looks like one with some dead
// backends. To tell them apart, the budget withholds retries for a while. If calls
// still fail, the retries were not the cause, and earn as usual again. If the failures
// stop, the queue goes on draining slowly. See overloadProbe.
//
// # Outliers
//
// Requests that share a path, query or header, and that keep failing while others
// succeed, wait in a queue of their own and get only probes. A dead tenant or endpoint
// therefore cannot use the tokens of the rest. See outlierDetector.
//
// The rules are the methods of state, which take the time as an argument. [Budget] and
// [Session] add the lock, the timer and the waiting, through package admission.
package budget

import (
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
)

// A Budget is the retry budget of one host. It is safe for concurrent use after Init.
type Budget struct {
	controller admission.Controller[request]
	state      state // covered by the controller's lock
	// active is false while the host has no recent failure. Successes then take no lock.
	active atomic.Bool
}

// Init must be called before any other method. A Budget must not be copied afterwards.
func (b *Budget) Init() { b.controller.Init(&b.state) }

// IsInUse reports whether a call that has failed is still running.
func (b *Budget) IsInUse() (inUse bool) {
	b.controller.Inspect(func() { inUse = b.state.failingCalls > 0 })
	return inUse
}

// IsHostFailing reports whether the host failed recently, with no run of successes since.
func (b *Budget) IsHostFailing() (failing bool) {
	if !b.active.Load() {
		return false
	}
	b.controller.Inspect(func() {
		failing = b.state.consecutiveSuccesses < recoverySuccesses && time.Since(b.state.lastFailure) < queueTimeout
	})
	return failing
}

// CountTokens returns how many retries could be sent now without waiting.
func (b *Budget) CountTokens() float64 {
	tokens := float64(initialTokens)
	b.controller.Inspect(func() {
		if !b.state.isIdle(time.Now()) {
			tokens = b.state.tokens
		}
	})
	return tokens
}

// update changes the state under the lock, and resets it once the host has recovered.
func (b *Budget) update(change func(now time.Time)) {
	b.controller.Update(func(now time.Time) {
		change(now)
		if b.state.failingCalls == 0 && b.state.consecutiveSuccesses >= recoverySuccesses {
			b.state = state{}
		}
		b.active.Store(!b.state.lastFailure.IsZero())
	})
}
