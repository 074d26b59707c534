package speed_test

import (
	"context"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

// BenchmarkDo is a function that succeeds at once. With "defaults" a library
// gets a context and nothing else that it can do without. With "options" it
// gets five attempts and a capped exponential backoff, written in the call, as
// the stateful backoffs of cenkalti and sethvargo must be.
func BenchmarkDo(b *testing.B) {
	const first, limit = 100 * time.Millisecond, 30 * time.Second
	ctx := b.Context()
	withContext := func(context.Context) error { return nil }
	withValue := func() (struct{}, error) { return struct{}{}, nil }
	plain := func() error { return nil }

	for _, c := range []struct {
		setup, library string
		call           func(int) error
	}{
		{"defaults", "retryhttp", func(int) error { return retryhttp.Do(ctx, withContext) }},
		{"defaults", "cenkalti", func(int) error {
			_, err := cenkalti.Retry(ctx, withValue)
			return err
		}},
		{"defaults", "avast", func(int) error { return avast.New(avast.Context(ctx)).Do(plain) }},
		{"defaults", "sethvargo", func(int) error { return sethvargo.Exponential(ctx, first, withContext) }},

		{"options", "retryhttp", func(int) error {
			return retryhttp.Do(ctx, withContext, retryhttp.MaxAttempts(5), retryhttp.Backoff(backoff.Exponential(first, limit)))
		}},
		{"options", "cenkalti", func(int) error {
			curve := cenkalti.NewExponentialBackOff()
			curve.InitialInterval, curve.MaxInterval = first, limit
			_, err := cenkalti.Retry(ctx, withValue, cenkalti.WithMaxTries(5), cenkalti.WithBackOff(curve))
			return err
		}},
		{"options", "avast", func(int) error {
			return avast.New(avast.Context(ctx), avast.Attempts(5), avast.Delay(first), avast.MaxDelay(limit)).Do(plain)
		}},
		{"options", "sethvargo", func(int) error {
			curve := sethvargo.WithCappedDuration(limit, sethvargo.NewExponential(first))
			return sethvargo.Do(ctx, sethvargo.WithMaxRetries(4, curve), withContext)
		}},
	} {
		b.Run(c.setup+"/serial/"+c.library, func(b *testing.B) { runBenchmark(b, false, c.call) })
		b.Run(c.setup+"/parallel/"+c.library, func(b *testing.B) { runBenchmark(b, true, c.call) })
	}
}
