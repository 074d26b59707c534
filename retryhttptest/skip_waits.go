package retryhttptest

import (
	"context"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// SkipWaits returns a context whose calls do not wait between attempts, in a transport or in
// retryhttp.Do. It skips the backoff, Retry-After, the retry budget's queue, pacing and the
// concurrency limit. Events still report the delay that was skipped.
//
// The attempt limit and timeouts still apply, and a delay that exceeds MaxElapsed still ends
// the call. To test the waits themselves, use [testing/synctest] instead.
func SkipWaits(ctx context.Context) context.Context { return clock.WithSkippedWaits(ctx) }
