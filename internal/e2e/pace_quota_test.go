package e2e_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// newBucketServer reports a quota that refills steadily, in OpenAI's headers. Charge gives a
// request's cost, and how long its answer takes.
func newBucketServer(size float64, unit string, period time.Duration, charge func(*http.Request) (float64, time.Duration)) testutil.RoundTripFunc {
	var mu sync.Mutex
	level, at, rate := size, time.Now(), size/period.Seconds()
	return func(req *http.Request) (*http.Response, error) {
		cost, latency := charge(req)
		mu.Lock()
		level, at = min(size, level+time.Since(at).Seconds()*rate), time.Now()
		status := 429
		if level >= cost {
			level, status = level-cost, 200
		}
		step := testutil.RespondWithStatus(status, "X-Ratelimit-Limit-"+unit, fmt.Sprint(size), "X-Ratelimit-Remaining-"+unit, fmt.Sprint(math.Floor(level)),
			"X-Ratelimit-Reset-"+unit, fmt.Sprintf("%.3fs", (size-level)/rate))
		mu.Unlock()
		return testutil.DelayStep(latency, step)(req)
	}
}

func TestPace_SlowBucket_IsUsedUpWithoutAWait(t *testing.T) {
	for size, period := range map[int]time.Duration{20: time.Hour, 200: 24 * time.Hour} {
		testutil.RunVirtual(t, period.String(), func(t *testing.T) {
			base := testutil.NewScript(newBucketServer(float64(size), "Requests", period, func(*http.Request) (float64, time.Duration) { return 1, ms }))
			transport := retryhttp.New(base, paced)
			for i := range size {
				require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code, "call %d", i)
			}
			assert.Less(t, time.Since(base.StartTime), time.Minute)
		})
	}
}

func TestPace_NoResetGiven_FailsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// With no reset, one call's worth is taken to come back in 216 s.
		transport := retryhttp.New(testutil.RespondWithStatus(200, "Ratelimit-Limit", "100;w=21600", "Ratelimit-Remaining", "0;w=21600"), paced)
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.NoError(t, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Err)
	})
}

func TestPace_LargeBody_FailsNoCallBehindIt(t *testing.T) {
	for _, size := range []int{1 << 20, 16 << 20} {
		testutil.RunVirtual(t, fmt.Sprint(size), func(t *testing.T) {
			transport := retryhttp.New(newBucketServer(30_000, "Tokens", time.Minute, func(req *http.Request) (float64, time.Duration) {
				if req.ContentLength == int64(size) {
					return 1000, 10 * time.Second // an image
				}
				return 500, time.Second / 2
			}), paced)
			sendPrompt := func(size int) {
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewRequest(ctx, "POST", testutil.MockURL, strings.NewReader(testutil.GenerateRandomBytes(1, size)))).Code)
			}
			for range 30 {
				sendPrompt(2000)
			}
			time.Sleep(time.Minute)

			var image sync.WaitGroup
			defer image.Wait()
			image.Go(func() { sendPrompt(size) })
			time.Sleep(time.Second)
			for range 10 {
				sendPrompt(2000)
			}
		})
	}
}

func TestPace_QuotaNoLongerReported_IsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := retryhttp.New(testutil.NewScript(testutil.RespondWithStatus(200, "X-Ms-Ratelimit-Remaining-Subscription-Deletes", "0"),
			testutil.DelayStep(time.Second, testutil.RespondWithStatus(200, "X-Ms-Ratelimit-Remaining-Subscription-Reads", "249"))), paced)
		for range 5 {
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
			time.Sleep(time.Minute)
		}
		startTime := time.Now()
		startCalls(t.Context(), transport, testutil.MockURL, 50)()
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}

func TestPace_LongRetryAfter_IsWaitedForOnce(t *testing.T) {
	long := testutil.RespondWithStatus(429, "Retry-After", "300")
	for expected, then := range map[int]testutil.RoundTripFunc{200: testutil.RespondWithStatus(200), 429: long} {
		testutil.RunVirtual(t, fmt.Sprint(expected), func(t *testing.T) {
			base := testutil.NewScript(long, then)
			assert.Equal(t, expected, testutil.SendRequest(retryhttp.New(base, paced), testutil.NewGet(t, testutil.MockURL)).Code)
			assert.Equal(t, []time.Duration{0, 5 * time.Minute}, base.SendTimes)
		})
	}
}
