package admission

import (
	"sync/atomic"
	"time"
)

// A Waiter is one call that needs permits. It can be queued again for each attempt.
// Its fields and methods are covered by the Controller's lock.
type Waiter[R any] struct {
	// Request is what the limiter knows about the call.
	Request R
	// EnqueueTime orders the waiter in a Queue, and must not change while it is queued.
	// Waiters with equal times are ordered by creation.
	EnqueueTime time.Time

	sequence uint64
	granted  bool
	wakeup   chan struct{} // has room for one signal
	queue    *Queue[R]     // nil unless the waiter is queued
	node     treapNode[R]
}

var waiterCount atomic.Uint64

// NewWaiter returns a waiter that is not queued.
func NewWaiter[R any](enqueueTime time.Time, request R) *Waiter[R] {
	return &Waiter[R]{Request: request, EnqueueTime: enqueueTime, sequence: waiterCount.Add(1)}
}

// IsQueued reports whether w is in any queue.
func (w *Waiter[R]) IsQueued() bool { return w.queue != nil }

// IsIn reports whether w is in queue.
func (w *Waiter[R]) IsIn(queue *Queue[R]) bool { return w.queue == queue }

// Grant removes w from its queue, and ends its Acquire with a permit. The limiter may then
// add w to another queue, to keep track of it.
func (w *Waiter[R]) Grant() {
	w.LeaveQueue()
	w.granted = true
	w.Wake()
}

// Wake makes a queued waiter ask the limiter for its queue timeout again.
func (w *Waiter[R]) Wake() {
	select {
	case w.wakeup <- struct{}{}:
	default:
	}
}

// IsOlderThan reports whether w is ordered before other.
func (w *Waiter[R]) IsOlderThan(other *Waiter[R]) bool {
	if order := w.EnqueueTime.Compare(other.EnqueueTime); order != 0 {
		return order < 0
	}
	return w.sequence < other.sequence
}
