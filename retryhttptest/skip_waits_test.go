package retryhttptest_test

import (
	"context"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestSkipWaits_ConcurrentCalls_MakeSixAttemptsWithNoWait(t *testing.T) {
	t.Parallel()
	failures := map[string]testutil.RoundTripFunc{
		"503":         testutil.RespondWithStatus(503),
		"error":       testutil.FailWith(io.EOF),
		"Retry-After": testutil.RespondWithStatus(429, "Retry-After", "20"),
		"spent quota": testutil.RespondWithStatus(429, "X-RateLimit-Limit", "5", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset-After", "15"),
	}
	options := map[string]retryhttp.Option{"default": nil, "Pace": retryhttp.Pace(true), "LimitConcurrency": retryhttp.LimitConcurrency(true)}
	for failureName, failure := range failures {
		for optionName, option := range options {
			testutil.RunVirtual(t, failureName+", "+optionName, func(t *testing.T) {
				const latency = time.Second // makes the attempts of all calls overlap
				base := testutil.NewScript(testutil.DelayStep(latency, failure))
				transport := retryhttp.New(base, option)
				var calls sync.WaitGroup
				for range 8 {
					calls.Go(func() {
						testutil.SendRequest(transport, testutil.NewRequest(retryhttptest.SkipWaits(t.Context()), "GET", testutil.MockURL, nil))
					})
				}
				calls.Wait()
				assert.Equal(t, 6*latency, time.Since(base.StartTime))
				assert.Equal(t, 8*6, base.CountSends())
			})
		}
	}
}

func TestSkipWaits_DoWithShortDeadline_MakesEveryAttempt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(retryhttptest.SkipWaits(t.Context()), time.Second)
		defer cancel()
		startTime := time.Now()
		events := new(testutil.EventRecorder)
		err := retryhttp.Do(ctx, func(context.Context) error { return retryhttp.RetryAfter(io.EOF, time.Minute) }, events.AsOption())
		assert.EqualError(t, err, "retryhttp: gave up after 6 attempts (max_attempts): EOF")
		assert.Zero(t, time.Since(startTime))
		assert.GreaterOrEqual(t, events.Events[0].Delay, time.Minute)
	})
}

func TestSkipWaits_OnlyMaxElapsedLimitsTheCall_CountsSkippedTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		err := retryhttp.Do(retryhttptest.SkipWaits(t.Context()), func(context.Context) error { return io.EOF },
			retryhttp.MaxAttempts(1000), retryhttp.MaxElapsed(10*time.Minute), testutil.UseConstantBackoff(time.Minute))
		assert.EqualError(t, err, "retryhttp: gave up after 11 attempts (max_elapsed): EOF")
	})
}

func TestSkipWaits_CutDownload_IsResumedAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithText(200, "whole", "ETag", `"v1"`))
		faults := retryhttptest.InjectFaults(base, retryhttptest.CutBody(2), retryhttptest.RefuseConnection())
		result := testutil.SendRequest(retryhttp.New(faults), testutil.NewRequest(retryhttptest.SkipWaits(t.Context()), "GET", testutil.MockURL, nil))
		require.NoError(t, result.ReadErr)
		assert.Equal(t, "whole", result.Text)
		assert.Zero(t, time.Since(base.StartTime))
	})
}
