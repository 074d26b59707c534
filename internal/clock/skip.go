package clock

import "context"

type skipWaitsKey struct{}

// WithSkippedWaits returns a context whose calls do not wait between attempts. It
// implements retryhttptest.SkipWaits.
func WithSkippedWaits(ctx context.Context) context.Context {
	return context.WithValue(ctx, skipWaitsKey{}, true)
}

// SkipsWaits reports whether the caller's context came from WithSkippedWaits.
func (c Caller) SkipsWaits() bool { return c.Context.Value(skipWaitsKey{}) != nil }
