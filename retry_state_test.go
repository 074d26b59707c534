package retryhttp_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestRetryAfter_ConcurrentCalls_WaitInFullWithJitter(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(append(slices.Repeat([]testutil.RoundTripFunc{testutil.RespondWithStatus(429, "Retry-After", "2")}, 50), testutil.RespondWithStatus(200))...)
		transport := retryhttp.New(base, retryhttp.Backoff(backoff.Exponential(time.Millisecond, 100*time.Millisecond)))
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
			})
		}
		calls.Wait()
		assert.GreaterOrEqual(t, base.SendTimes[50], 2*time.Second)
		assert.Greater(t, base.SendTimes[99]-base.SendTimes[50], 200*time.Millisecond)
	})
}

func TestWait_ExceedsTimeLimit_IsNotStarted(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		deadline, clientTimeout, maxElapsed time.Duration
		last                                string
	}{
		"the context's deadline": {time.Second, 0, time.Hour, "stop:deadline"},
		"Client.Timeout":         {time.Hour, time.Second, time.Hour, "stop:deadline"},
		"MaxElapsed":             {time.Hour, 0, time.Second, "stop:max_elapsed"},
	} {
		call := func(t *testing.T, base *testutil.Script, events *testutil.EventRecorder) testutil.Result {
			ctx, cancel := context.WithTimeout(t.Context(), test.deadline)
			defer cancel()
			client := retryhttp.Wrap(&http.Client{Transport: base, Timeout: test.clientTimeout}, retryhttp.MaxElapsed(test.maxElapsed), events.AsOption())
			return testutil.CollectResult(client.Do(testutil.NewRequest(ctx, "GET", testutil.MockURL, nil)))
		}
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base, events := testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "5")), new(testutil.EventRecorder)
			result := call(t, base, events)
			assert.Equal(t, "body", result.Text)
			assert.Zero(t, time.Since(base.StartTime))
			require.Equal(t, []string{test.last}, events.ListSteps())
			assert.Equal(t, 5*time.Second, events.Events[0].Delay)
		})
		testutil.RunVirtual(t, name+" barely allows the wait", func(t *testing.T) {
			for range 20 {
				assert.Equal(t, 200, call(t, testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "0.99"), testutil.RespondWithStatus(200)), new(testutil.EventRecorder)).Code)
			}
		})
	}
	testutil.RunVirtual(t, "MaxElapsed counts from the first failure", func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(time.Hour, testutil.RespondWithStatus(503)), testutil.RespondWithStatus(503))
		testutil.SendRequest(retryhttp.New(base, testutil.UseConstantBackoff(time.Second), retryhttp.MaxElapsed(2*time.Second)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 3, base.CountSends())
	})
}
