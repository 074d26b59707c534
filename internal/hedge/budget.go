// Package hedge owns the parts of request hedging, as "The Tail at Scale" describes it:
// when to send another copy of a slow request, the [Race] between the copies, and the
// [Budget] that keeps them a small fraction of a host's traffic.
package hedge

import "sync"

const (
	// A hedge costs hedgeCost credits, which holds hedges to a tenth of the calls that earn one.
	hedgeCost = 10
	// A new host can be hedged at once, and a quiet period saves enough for a short run of slow calls.
	initialCredit, maxCredit = 2 * hedgeCost, 10 * hedgeCost
)

// A Budget is a token bucket that calls refill. It is safe for concurrent use, and its
// zero value has initialCredit.
type Budget struct {
	mu      sync.Mutex
	balance int // the credit, less initialCredit
}

// AddCredit counts a call towards a later hedge.
func (b *Budget) AddCredit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.balance = min(b.balance+1, maxCredit-initialCredit)
}

// TryAcquire takes the credit for one hedge, if there is enough.
func (b *Budget) TryAcquire() (granted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if initialCredit+b.balance < hedgeCost {
		return false
	}
	b.balance -= hedgeCost
	return true
}
