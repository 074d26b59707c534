package backoff

import (
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/curve"
)

// FullJitter waits anywhere from zero to the delay of s.
func FullJitter(s Strategy) Strategy { return withJitter(s, curve.Full) }

// EqualJitter waits from half the delay of s to all of it.
func EqualJitter(s Strategy) Strategy { return withJitter(s, curve.Equal) }

// AdditiveJitter waits the delay of s plus up to as much again. It keeps to
// the limit of a linear or exponential s: once twice the delay would pass that
// limit, it waits from half the limit to all of it.
func AdditiveJitter(s Strategy) Strategy { return withJitter(s, curve.Additive) }

// DecorrelatedJitter waits from the first delay of s to three times the
// previous wait. It keeps to the limit of a linear or exponential s, and
// otherwise to three times the delay of s.
func DecorrelatedJitter(s Strategy) Strategy { return withJitter(s, curve.Decorrelated) }

// LinearJitter waits from n*low to n*high before retry n, as go-retryablehttp's
// LinearJitterBackoff does. High bounds only the first wait: the waits go on
// growing. If high is not above low, there is no jitter. Negative durations
// mean zero.
func LinearJitter(low, high time.Duration) Strategy {
	return func() curve.Curve {
		return curve.Curve{First: low, Upper: high, Limit: clock.Forever, Linear: true, Jitter: curve.Band}
	}
}

// withJitter replaces any jitter that s has.
func withJitter(s Strategy, kind curve.Jitter) Strategy {
	return func() curve.Curve {
		c := s.settings()
		c.Jitter = kind
		return c
	}
}
