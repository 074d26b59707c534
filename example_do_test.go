package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

var errBusy = errors.New("busy")

// connectDatabase succeeds on its third attempt.
func connectDatabase(ctx context.Context) error {
	if retryhttp.AttemptNumber(ctx) < 3 {
		return errBusy
	}
	fmt.Println("connected")
	return nil
}

func ExampleDo() {
	err := retryhttp.Do(context.Background(), connectDatabase)
	fmt.Println(err)
	// Output:
	// connected
	// <nil>
}

func ExampleDo_noBackoff() {
	err := retryhttp.Do(context.Background(), connectDatabase, retryhttp.MaxAttempts(2), retryhttp.Backoff(backoff.None()))
	fmt.Println(err)
	// Output: retryhttp: gave up after 2 attempts (max_attempts): busy
}

func ExampleDo_fixedInterval() {
	_ = retryhttp.Do(context.Background(), connectDatabase, retryhttp.Backoff(backoff.Constant(10*time.Millisecond)))
	// Output: connected
}

func ExampleDo_exponential() {
	_ = retryhttp.Do(context.Background(), connectDatabase, retryhttp.Backoff(backoff.Exponential(10*time.Millisecond, 30*time.Second)))
	// Output: connected
}

func ExampleDo_jitter() {
	_ = retryhttp.Do(context.Background(), connectDatabase, retryhttp.Backoff(backoff.FullJitter(backoff.Exponential(10*time.Millisecond, 30*time.Second))))
	// Output: connected
}

func ExampleDo_cancellable() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	err := retryhttp.Do(ctx, func(context.Context) error { cancel(); return errBusy })
	fmt.Println(errors.Is(err, context.Canceled), errors.Is(err, errBusy))
	// Output: true true
}

func ExampleDoValue() {
	port, err := retryhttp.DoValue(context.Background(), func(ctx context.Context) (int, error) {
		return 8080, connectDatabase(ctx)
	})
	fmt.Println(port, err)
	// Output:
	// connected
	// 8080 <nil>
}

func ExamplePermanent() {
	err := retryhttp.Do(context.Background(), func(ctx context.Context) error {
		fmt.Println("attempt", retryhttp.AttemptNumber(ctx))
		return retryhttp.Permanent(errors.New("no such user"))
	})
	fmt.Println(err)
	// Output:
	// attempt 1
	// no such user
}

func ExampleRetryAfter() {
	err := retryhttp.Do(context.Background(), func(context.Context) error {
		return retryhttp.RetryAfter(errBusy, time.Hour)
	})
	if gaveUp, ok := errors.AsType[*retryhttp.Error](err); ok {
		fmt.Println(gaveUp.Attempts, gaveUp.Reason, gaveUp.Err)
	}
	// Output: 1 max_elapsed busy
}
