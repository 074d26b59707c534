package admission

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// intervalLimiter grants one permit a second, and queues up to three waiters for 10 s.
type intervalLimiter struct {
	queue      Queue[int]
	nextPermit time.Time
}

func (l *intervalLimiter) TryAcquire(now time.Time, _ *Waiter[int]) bool {
	if now.Before(l.nextPermit) {
		return false
	}
	l.nextPermit = now.Add(time.Second)
	return true
}

func (l *intervalLimiter) Enqueue(_ time.Time, waiter *Waiter[int]) {
	if l.queue.Len() < 3 {
		l.queue.Add(waiter)
	}
}

func (l *intervalLimiter) Dequeue(_ time.Time, waiter *Waiter[int]) { waiter.LeaveQueue() }

func (l *intervalLimiter) GetQueueTimeout(now time.Time, waiter *Waiter[int]) time.Duration {
	return 10*time.Second - now.Sub(waiter.EnqueueTime)
}

func (l *intervalLimiter) Dispatch(now time.Time) time.Time {
	if l.queue.Len() > 0 && l.TryAcquire(now, nil) {
		l.queue.GetOldest().Grant()
	}
	if l.queue.Len() == 0 {
		return time.Time{}
	}
	return l.nextPermit
}

func newTestController(firstPermit time.Duration) (*Controller[int], *intervalLimiter) {
	controller, limiter := new(Controller[int]), &intervalLimiter{nextPermit: time.Now().Add(firstPermit)}
	controller.Init(limiter)
	return controller, limiter
}

func TestController_QueuedWaiters_AreGrantedOnTheTimerOrRejected(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		controller, _ := newTestController(time.Second)
		startTime := time.Now()
		var grantTimes [4]time.Duration
		var calls sync.WaitGroup
		for index := range grantTimes {
			calls.Go(func() {
				if controller.Acquire(clock.Caller{Context: t.Context()}, NewWaiter(startTime, index), clock.Forever) {
					grantTimes[index] = time.Since(startTime)
				}
			})
			synctest.Wait()
		}
		calls.Wait()
		assert.Equal(t, [4]time.Duration{time.Second, 2 * time.Second, 3 * time.Second, 0}, grantTimes)
		assert.Zero(t, controller.nextCheck, "no timer runs for an empty queue")
	})
}

func TestController_NoPermit_WaiterLeavesAtFirstLimit(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ deadline, maxWait, expected time.Duration }{
		"the caller's deadline": {time.Second, time.Hour, time.Second},
		"maxWait":               {time.Hour, 2 * time.Second, 2 * time.Second},
		"the queue timeout":     {time.Hour, time.Hour, 10 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			controller, limiter := newTestController(time.Hour)
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			startTime := time.Now()
			assert.False(t, controller.Acquire(clock.Caller{Context: ctx}, NewWaiter(startTime, 0), c.maxWait), name)
			assert.Equal(t, c.expected, time.Since(startTime), name)
			assert.Zero(t, limiter.queue.Len(), name)
		})
	}
}

func TestController_Update_GrantsAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		controller, limiter := newTestController(time.Hour)
		startTime := time.Now()
		time.AfterFunc(time.Second, func() { controller.Update(func(now time.Time) { limiter.nextPermit = now }) })
		assert.True(t, controller.Acquire(clock.Caller{Context: t.Context()}, NewWaiter(startTime, 0), clock.Forever))
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}
