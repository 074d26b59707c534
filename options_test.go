package retryhttp_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestOptions_InvalidValues_GetASafeMeaning(t *testing.T) {
	t.Parallel()
	negative := backoff.Func(func(int, time.Duration) time.Duration { return -time.Hour })
	for name, test := range map[string]struct {
		opts          []retryhttp.Option
		expectedSends int
	}{
		"nil everything": {[]retryhttp.Option{
			nil, retryhttp.Backoff(nil), retryhttp.RetryIf(nil), retryhttp.WaitFor(nil), retryhttp.Logger(nil),
			retryhttp.Observe(nil), retryhttp.Observe(func(retryhttp.Event) {}), retryhttp.Observe(nil),
		}, 6},
		"negative durations": {[]retryhttp.Option{
			retryhttp.AttemptTimeout(-1), retryhttp.StallTimeout(-1), retryhttp.HedgeAfter(-1), retryhttp.BufferResponse(-1), retryhttp.Backoff(negative),
			retryhttp.WaitFor(func(retryhttp.Attempt) time.Duration { return math.MinInt64 }),
		}, 6},
		"huge values": {[]retryhttp.Option{
			retryhttp.AttemptTimeout(math.MaxInt64), retryhttp.MaxElapsed(math.MaxInt64), retryhttp.BufferLimit(math.MaxInt64),
			retryhttp.StallTimeout(math.MaxInt64), retryhttp.BufferResponse(math.MaxInt64), retryhttp.HedgeAtQuantile(math.Inf(1)),
		}, 6},
		"a quantile that is not a number": {[]retryhttp.Option{retryhttp.HedgeAtQuantile(math.NaN())}, 6},
		"groups of no and one origin":     {[]retryhttp.Option{retryhttp.Failover(), retryhttp.Failover("http://api.test")}, 6},
		"zero attempts":                   {[]retryhttp.Option{retryhttp.MaxAttempts(0)}, 1},
		"negative attempts":               {[]retryhttp.Option{retryhttp.MaxAttempts(math.MinInt)}, 1},
		"no time":                         {[]retryhttp.Option{retryhttp.MaxElapsed(-1), testutil.NoBackoff}, 1},
		"a negative buffer":               {[]retryhttp.Option{retryhttp.BufferLimit(-1)}, 1},
		"an unbounded backoff":            {[]retryhttp.Option{testutil.UseConstantBackoff(math.MaxInt64), retryhttp.MaxElapsed(math.MaxInt64)}, 1},
		"unbounded attempts":              {[]retryhttp.Option{retryhttp.MaxAttempts(math.MaxInt), testutil.UseConstantBackoff(time.Minute)}, 3},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.EchoRequestBody(503))
			result := testutil.SendRequest(retryhttp.New(base, test.opts...), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, testutil.NewReadOnceBody("hello")))
			assert.Equal(t, "hello", result.Text)
			assert.Equal(t, test.expectedSends, base.CountSends())
		})
	}
}

func TestOptions_NilRuleOrBackoff_KeepsTheEarlierOne(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(409), testutil.RespondWithStatus(200))
		conflict := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return a.Response.StatusCode == 409 })
		testutil.SendRequest(retryhttp.New(base, conflict, testutil.UseConstantBackoff(time.Second), retryhttp.RetryIf(nil), retryhttp.Backoff(nil)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, []time.Duration{0, time.Second}, base.SendTimes)

		base = testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(200))
		minute := retryhttp.WaitFor(func(retryhttp.Attempt) time.Duration { return time.Minute })
		testutil.SendRequest(retryhttp.New(base, minute, retryhttp.WaitFor(nil)), testutil.NewGet(t, testutil.MockURL))
		assert.GreaterOrEqual(t, base.SendTimes[1], time.Minute)
	})
}
