// Package clock holds the library's waiting and its overflow-free time
// arithmetic. It uses package time directly, so testing/synctest controls it.
package clock

import (
	"context"
	"math"
	"net/http"
	"time"
)

// Forever is the longest duration. Arithmetic saturates at it.
const Forever = time.Duration(math.MaxInt64)

// A retry needs 1/retryMarginDivisor of the remaining time, or maxRetryMargin if that is less.
const retryMarginDivisor, maxRetryMargin = 4, time.Second

// A Caller is the context and cancel channel of a call. A wait ends when either does.
type Caller struct {
	Context context.Context
	// Cancel is http.Request.Cancel, which Client.Timeout closes on a timer
	// that races the context's. It may be nil.
	Cancel <-chan struct{}
}

// NewCaller returns the caller of req.
func NewCaller(req *http.Request) Caller {
	return Caller{Context: req.Context(), Cancel: req.Cancel} //nolint:staticcheck // Client.Timeout still uses Cancel.
}

// Err returns why the call was canceled, or nil. It reports a deadline that
// has passed even if the context's own timer has yet to fire.
func (c Caller) Err() error {
	if err := c.Context.Err(); err != nil {
		return err
	}
	if c.Remaining() <= 0 {
		return context.DeadlineExceeded
	}
	if c.Cancel != nil {
		select {
		case <-c.Cancel:
			return context.Canceled
		default:
		}
	}
	return nil
}

// Remaining returns the time until the caller's deadline, or Forever.
func (c Caller) Remaining() time.Duration {
	if deadline, ok := c.Context.Deadline(); ok {
		return time.Until(deadline)
	}
	return Forever
}

// RemainingToRetry is Remaining, less a margin in which a retry would have no time to
// finish. A caller who stops then gets the real failure, and not a timeout.
func (c Caller) RemainingToRetry() time.Duration {
	remaining := c.Remaining()
	return remaining - min(remaining/retryMarginDivisor, maxRetryMargin)
}

// Sleep waits for d, or until the call is canceled, and returns c.Err().
func (c Caller) Sleep(d time.Duration) error {
	if d > 0 {
		Receive[struct{}](c, nil, d)
	}
	return c.Err()
}

// Receive takes a value from ch. It reports false if d passes or the call is
// canceled first.
func Receive[T any](c Caller, ch <-chan T, d time.Duration) (value T, ok bool) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case value = <-ch:
		return value, true
	case <-timer.C:
	case <-c.Context.Done():
	case <-c.Cancel:
	}
	return value, false
}

// Add sums two durations that are not negative.
func Add(a, b time.Duration) time.Duration {
	return min(a, Forever-b) + b
}

// Scale multiplies d by factor, rounding up. A product that is negative or not
// a number gives zero.
func Scale(d time.Duration, factor float64) time.Duration {
	switch product := math.Ceil(float64(d) * factor); {
	case product >= float64(Forever):
		return Forever
	case product > 0:
		return time.Duration(product)
	default:
		return 0
	}
}
