// Package admission owns the waiting for permission to send an attempt. The retry
// budget, the rate limiter and the concurrency limiter are each a [Limiter]: a state
// machine that takes the time as an argument, and has no lock or timer. A
// [Controller] adds the lock, the timer and the blocking, and a [Queue] orders the
// calls that wait.
package admission

import (
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A Limiter decides which waiter gets a permit, and when. R is what it needs to know
// about one call. Its methods are called with the Controller's lock held.
type Limiter[R any] interface {
	// TryAcquire takes a permit for a waiter that is not queued, if one is available now.
	TryAcquire(now time.Time, waiter *Waiter[R]) (granted bool)
	// Enqueue adds waiter to one of the limiter's queues, or rejects it by not doing so.
	Enqueue(now time.Time, waiter *Waiter[R])
	// Dequeue removes a queued waiter that is leaving without a permit.
	Dequeue(now time.Time, waiter *Waiter[R])
	// GetQueueTimeout returns how long a queued waiter may stay before it asks again.
	// Zero or less makes it leave. [Waiter.Wake] makes it ask sooner.
	GetQueueTimeout(now time.Time, waiter *Waiter[R]) time.Duration
	// Dispatch calls [Waiter.Grant] for each waiter that can have a permit now. It runs
	// after every change, and again at nextCheck unless that is zero.
	Dispatch(now time.Time) (nextCheck time.Time)
}

// A Controller runs one Limiter for concurrent calls. Its timer runs only while the
// limiter asks for a check. It must not be copied after Init.
type Controller[R any] struct {
	mu        sync.Mutex
	limiter   Limiter[R]
	timer     *time.Timer // nil until the first check is scheduled
	nextCheck time.Time   // when timer fires; zero if it is stopped
}

// Init sets the limiter. It must be called before any other method.
func (c *Controller[R]) Init(limiter Limiter[R]) { c.limiter = limiter }

// Update calls change with the lock held, and then grants the permits that the change
// has made available. It is how a call records the outcome of an attempt.
func (c *Controller[R]) Update(change func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	change(now)
	c.dispatchLocked(now)
}

// Inspect calls read with the lock held. Read must not change the limiter.
func (c *Controller[R]) Inspect(read func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read()
}

// TryAcquire takes a permit if one is available without waiting.
func (c *Controller[R]) TryAcquire(waiter *Waiter[R]) (granted bool) {
	c.Update(func(now time.Time) { granted = c.limiter.TryAcquire(now, waiter) })
	return granted
}

// Acquire queues waiter and blocks until it has a permit. It returns false if the
// caller's context ends, maxWait passes, or the limiter rejects or times out the waiter.
func (c *Controller[R]) Acquire(caller clock.Caller, waiter *Waiter[R], maxWait time.Duration) (granted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	startTime := time.Now()
	waiter.granted = false
	waiter.wakeup = make(chan struct{}, 1)
	c.limiter.Enqueue(startTime, waiter)
	c.dispatchLocked(startTime)
	for !waiter.granted && waiter.IsQueued() {
		now := time.Now()
		timeout := min(c.limiter.GetQueueTimeout(now, waiter), maxWait-now.Sub(startTime))
		if timeout <= 0 || caller.Err() != nil {
			c.limiter.Dequeue(now, waiter)
			c.dispatchLocked(now)
			return false
		}
		c.dispatchLocked(now) // GetQueueTimeout may have asked for an earlier permit
		c.mu.Unlock()
		clock.Receive(caller, waiter.wakeup, timeout)
		c.mu.Lock()
	}
	return waiter.granted
}

func (c *Controller[R]) dispatchLocked(now time.Time) {
	nextCheck := c.limiter.Dispatch(now)
	if nextCheck.Equal(c.nextCheck) {
		return
	}
	c.nextCheck = nextCheck
	switch {
	case nextCheck.IsZero():
		c.timer.Stop()
	case c.timer == nil:
		c.timer = time.AfterFunc(nextCheck.Sub(now), c.runScheduledCheck)
	default:
		c.timer.Reset(nextCheck.Sub(now))
	}
}

func (c *Controller[R]) runScheduledCheck() {
	c.Update(func(time.Time) {
		// A check that was rescheduled while this one waited for the lock is scheduled again.
		c.timer.Stop()
		c.nextCheck = time.Time{}
	})
}
