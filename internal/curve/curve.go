// Package curve owns the arithmetic of backoff: how the wait grows from one
// retry to the next, and how jitter spreads it. Package backoff builds its
// strategies from a Curve, which is a plain value so that a policy can hold a
// copy without allocating.
package curve

import (
	"math"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A Curve is a series of waits. The zero Curve does not wait.
type Curve struct {
	First  time.Duration // the wait before retry 1
	Limit  time.Duration // no wait is longer; must not be negative
	Factor float64       // if above 1, each wait is this many times the last
	Linear bool          // retry n waits n times First, and Factor is ignored
	Jitter Jitter
	Upper  time.Duration // for Band, the longest wait before retry 1

	// Custom, if not nil, gives the waits in place of First, Factor and Linear.
	Custom func(retry int, previous time.Duration) time.Duration
}

// A Jitter says from which range a wait is drawn. Zero means no jitter.
type Jitter uint8

// The ranges, where d is the wait without jitter.
const (
	Full         Jitter = iota + 1 // 0 to d
	Equal                          // d/2 to d
	Additive                       // d to 2d
	Decorrelated                   // the first wait to three times the previous one
	Band                           // d to the retry's number times Upper
)

// Delay is the wait before the given retry, counted from 1. Previous is what
// Delay returned for the retry before, or zero.
//
// Each range is narrowed to the limit before the draw. Clamping afterwards
// would put every caller back in step at the limit.
func (c *Curve) Delay(retry int, previous time.Duration, jitter clock.Jitter) time.Duration {
	delay := c.unjittered(retry, previous)
	switch c.Jitter {
	case Full:
		return jitter.PickDuration(0, delay)
	case Equal:
		return jitter.PickDuration(delay/2, delay)
	case Additive:
		high := min(clock.Add(delay, delay), c.Limit)
		return jitter.PickDuration(high/2, high)
	case Decorrelated:
		first, limit := c.unjittered(1, 0), c.Limit
		if limit == clock.Forever {
			limit = clock.Scale(delay, 3)
		}
		high := min(clock.Scale(max(previous, first), 3), limit)
		return jitter.PickDuration(min(first, high/2), high)
	case Band:
		return jitter.PickDuration(delay, min(timesRetry(c.Upper, retry), c.Limit))
	default:
		return delay
	}
}

func (c *Curve) unjittered(retry int, previous time.Duration) time.Duration {
	delay := c.First
	switch {
	case c.Custom != nil:
		delay = c.Custom(retry, previous)
	case c.Linear:
		delay = timesRetry(delay, retry)
	case c.Factor > 1 && retry > 1:
		delay = clock.Scale(delay, math.Pow(c.Factor, float64(retry-1)))
	}
	return min(max(delay, 0), c.Limit)
}

func timesRetry(d time.Duration, retry int) time.Duration {
	return clock.Scale(d, float64(max(retry, 1)))
}
