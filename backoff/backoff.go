// Package backoff provides the delays and jitter that retryhttp waits by.
// Every Strategy is stateless and safe to share, and returns a delay between
// zero and its limit at any retry number.
package backoff

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/curve"
)

// A Strategy says how long to wait before each retry. Get one from the
// functions of this package, or write your own with [Func]. A nil Strategy
// does not wait.
//
// It is a function that yields its settings, and not an interface, so that
// retryhttp can copy them: a Strategy written inside a call allocates nothing.
type Strategy func() curve.Curve

// Delay is the wait before the given retry, counted from 1. Previous is what
// Delay returned for the retry before, or zero.
func (s Strategy) Delay(retry int, previous time.Duration) time.Duration {
	c := s.settings()
	return c.Delay(retry, previous, clock.Jitter{})
}

func (s Strategy) settings() curve.Curve {
	if s == nil {
		return curve.Curve{}
	}
	return s()
}

// None retries at once.
func None() Strategy { return Constant(0) }

// Constant waits d every time. A negative d means zero.
func Constant(d time.Duration) Strategy { return ExponentialFactor(d, clock.Forever, 1) }

// Linear waits step, 2*step, 3*step and so on, up to limit. It has no jitter
// of its own. Negative durations mean zero.
func Linear(step, limit time.Duration) Strategy {
	return func() curve.Curve { return curve.Curve{First: step, Limit: max(limit, 0), Linear: true} }
}

// Exponential waits base, 2*base, 4*base and so on, up to limit. It has no
// jitter of its own. Negative durations mean zero.
func Exponential(base, limit time.Duration) Strategy { return ExponentialFactor(base, limit, 2) }

// ExponentialFactor is [Exponential] with another factor than 2. A factor
// below 1 means 1.
func ExponentialFactor(base, limit time.Duration, factor float64) Strategy {
	return func() curve.Curve { return curve.Curve{First: base, Limit: max(limit, 0), Factor: factor} }
}

// Func waits as long as delay says; see [Strategy.Delay] for its arguments. It
// must be safe for concurrent use. A negative result means zero.
func Func(delay func(retry int, previous time.Duration) time.Duration) Strategy {
	return func() curve.Curve { return curve.Curve{Limit: clock.Forever, Custom: delay} }
}
