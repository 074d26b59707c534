package e2e_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario/job"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func forEachPaceSetting(t *testing.T, test func(*testing.T, retryhttp.Option)) {
	t.Helper()
	for _, on := range []bool{false, true} {
		t.Run(fmt.Sprint("Pace ", on), func(t *testing.T) { test(t, retryhttp.Pace(on)) })
	}
}

func newJobClient(opts ...retryhttp.Option) job.Client {
	return func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base, opts...) }
}

func TestRateLimit_ResetIsWhenTheBucketIsFull_JobFinishesAtTheRefillRate(t *testing.T) {
	t.Parallel()
	emptyBucket := func() job.Quota {
		bucket := job.Bucket(1, 3600)()
		bucket.Charge(time.Now(), 3600)
		return bucket
	}
	server := job.Server{Requests: emptyBucket, Headers: job.GitHub, RoundTrip: 20 * ms}
	forEachPaceSetting(t, func(t *testing.T, pace retryhttp.Option) {
		lone := job.Job{Calls: 1, Workers: 1, Server: server}.Run(t, newJobClient(pace))
		assert.Equal(t, 100.0, lone.Success())
		assert.Less(t, lone.Duration, 5*time.Second)

		batch := job.Job{Calls: 120, Workers: 8, Server: server}.Run(t, newJobClient(pace))
		assert.Equal(t, 100.0, batch.Success())
		assert.Less(t, batch.Duration, 140*time.Second)
	})
}

func TestRateLimit_OtherProvidersHeaders_JobFinishes(t *testing.T) {
	t.Parallel()
	formatMillis := func(_ time.Time, d time.Duration) string { return strconv.FormatInt(d.Milliseconds()+1, 10) }
	formatUnix := func(now time.Time, d time.Duration) string { return strconv.FormatInt(now.Add(d).Unix()+1, 10) }
	formatSeconds := func(_ time.Time, d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()+0.01) }
	for name, c := range map[string]struct {
		remaining, reset string
		format           func(time.Time, time.Duration) string
		maxPacedSends    float64
	}{
		"milliseconds": {"X-RateLimit-Remaining", "X-RateLimit-Reset-After", formatMillis, 1.3},
		"Unix microseconds": {"X-RateLimit-Remaining", "X-RateLimit-Reset", func(now time.Time, d time.Duration) string {
			return strconv.FormatInt(now.Add(d).UnixMicro()+1, 10)
		}, 1.02},
		"Fastly":      {"Fastly-RateLimit-Remaining", "Fastly-RateLimit-Reset", formatUnix, 1.02},
		"Cerebras":    {"x-ratelimit-remaining-requests-minute", "x-ratelimit-reset-requests-minute", formatSeconds, 1.02},
		"BigCommerce": {"X-Rate-Limit-Requests-Left", "X-Rate-Limit-Time-Reset-Ms", formatMillis, 1.02},
		"Kong":        {"x-ratelimit-remaining-minute", "x-ratelimit-reset", formatSeconds, 1.02},
		"Akamai": {"X-RateLimit-Remaining", "X-RateLimit-Next", func(now time.Time, d time.Duration) string {
			return now.Add(d).UTC().Format(time.RFC3339Nano)
		}, 1.02},
	} {
		server := job.Server{Requests: job.Window(50, 10*time.Second), RoundTrip: 20 * ms, Headers: func(header http.Header, now time.Time, s, _ job.State) {
			header.Set(c.remaining, strconv.Itoa(s.Remaining))
			header.Set(c.reset, c.format(now, s.Reset))
		}}
		for _, on := range []bool{false, true} {
			actual := job.Job{Calls: 500, Workers: 16, Server: server}.Run(t, newJobClient(retryhttp.Pace(on)))
			assert.Equal(t, 100.0, actual.Success(), "%s, Pace %v", name, on)
			assert.Less(t, actual.Time(), 2.0, "%s, Pace %v", name, on)
			assert.True(t, !on || actual.SendsPerCall() <= c.maxPacedSends, "%s: %.3f sends a call", name, actual.SendsPerCall())
		}
	}
}

func TestRateLimit_DelayGivenInOtherWays_IsWaitedFor(t *testing.T) {
	t.Parallel()
	const date, retryInfo = "Fri, 25 Jul 2025 14:53:07 GMT", `{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [
		{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "53s"}]}}`
	spentUntil := func(status int, body, reset string, more ...string) testutil.RoundTripFunc {
		return testutil.RespondWithText(status, body, append(more, "Date", date, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset)...)
	}
	graphQL := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return strings.Contains(string(a.Peek(100)), "RATE_LIMITED") })
	for name, c := range map[string]struct {
		rejection testutil.RoundTripFunc
		rule      retryhttp.Option
	}{
		"Retry-After: 0 beside a spent quota": {rejection: spentUntil(429, "", "53", "Retry-After", "0")},
		"a reset with no count":               {rejection: testutil.RespondWithStatus(429, "X-RateLimit-Reset", "53")},
		"a date with a space":                 {rejection: spentUntil(429, "", "2025-07-25 14:54:00 +0000")},
		"a date with no zone":                 {rejection: spentUntil(429, "", "2025-07-25T14:54:00")},
		"Google's RetryInfo":                  {rejection: testutil.RespondWithText(429, retryInfo, "Content-Type", "application/json")},
		"a GraphQL limit inside a 200":        {spentUntil(200, `{"errors": [{"type": "RATE_LIMITED"}]}`, "53"), graphQL},
	} {
		t.Run(name, func(t *testing.T) {
			forEachPaceSetting(t, func(t *testing.T, pace retryhttp.Option) {
				synctest.Test(t, func(t *testing.T) {
					base := testutil.NewScript(c.rejection, testutil.RespondWithText(200, "done"))
					require.Equal(t, "done", testutil.SendRequest(retryhttp.New(base, pace, c.rule), testutil.NewGet(t, testutil.MockURL)).Text)
					assert.InDelta(t, 58.5, base.SendTimes[1].Seconds(), 5.5)
				})
			})
		})
	}
}

func TestRateLimit_QuotaReallySpent_GetsAtMostEightProbes(t *testing.T) {
	t.Parallel()
	forEachPaceSetting(t, func(t *testing.T, pace retryhttp.Option) {
		synctest.Test(t, func(t *testing.T) {
			transport := retryhttp.New(testutil.DelayStep(20*ms, rejectUntilReset(20*time.Hour)), pace)
			startTime := time.Now()
			startCalls(t.Context(), transport, testutil.MockURL, 50)()
			assert.Less(t, time.Since(startTime), 2*time.Minute)
			for range 200 {
				time.Sleep(5 * time.Minute)
				startTime = time.Now()
				assert.NotEqual(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
				assert.Less(t, time.Since(startTime), time.Second, "a verified reset fails a call at once")
			}
			assert.InDelta(t, 4.5, transport.ReadStats().RetryCount, 3.5)
		})
	})
}

func TestPace_OversizedRequestGetsLongRetryAfter_OnlyItFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ oversizedCount, expectedSuccesses int }{"one": {1, 199}, "two in a row": {2, 0}} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.DelayStep(20*ms, func(req *http.Request) (*http.Response, error) {
				if req.URL.Path == "/oversized" {
					return testutil.RespondWithStatus(429, "Retry-After", "86400")(req)
				}
				return testutil.RespondWithStatus(200)(req)
			}))
			transport := retryhttp.New(base, paced)
			for range c.oversizedCount {
				assert.Equal(t, 429, testutil.SendRequest(transport, testutil.NewGet(t, "http://api.test/oversized")).Code)
			}
			successCount := 0
			for _, actual := range startCalls(t.Context(), transport, testutil.MockURL, 199)() {
				if actual.Code == 200 {
					successCount++
				}
			}
			assert.Equal(t, c.expectedSuccesses, successCount)
			assert.Less(t, time.Since(base.StartTime), time.Second)
			time.Sleep(3 * time.Minute)
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code, "a later probe ends the pause")
		})
	}
}

func TestFailover_RateLimitedPrimary_IsPassedOverUntilItsWaitEnds(t *testing.T) {
	t.Parallel()
	forEachPaceSetting(t, func(t *testing.T, pace retryhttp.Option) {
		synctest.Test(t, func(t *testing.T) {
			base := newScriptByHost(map[byte]testutil.RoundTripFunc{
				'a': testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "3600"), testutil.RespondWithStatus(200)).RoundTrip,
			})
			transport := retryhttp.New(base, threeOrigins, pace)
			for range 20 {
				assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, "https://a.test")).Code)
				time.Sleep(3 * time.Minute)
			}
			testutil.SendRequest(transport, testutil.NewGet(t, "https://a.test"))
			assert.Equal(t, "a"+strings.Repeat("b", 20)+"a", listVisitedHosts(base))
			assert.Zero(t, base.SendTimes[1])
		})
	})
}

func TestFailover_PaceKnowsQuotaIsSpent_BackupServesAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := newScriptByHost(map[byte]testutil.RoundTripFunc{'a': respondWithQuota(200, 0, time.Minute)})
		transport := retryhttp.New(base, threeOrigins, paced)
		for range 3 {
			testutil.SendRequest(transport, testutil.NewGet(t, "https://a.test"))
		}
		assert.Equal(t, "abb", listVisitedHosts(base))
		assert.Zero(t, time.Since(base.StartTime))
	})
}

func TestPace_OutageInTheMiddleOfAJob_LosesNoCall(t *testing.T) {
	t.Parallel()
	for _, outage := range []time.Duration{10 * time.Second, 45 * time.Second, 90 * time.Second} {
		server := job.Server{Requests: job.Window(100, 10*time.Second), Headers: job.IETF, RetryAfter: true, RoundTrip: 20 * ms, OutageStart: 15 * time.Second, OutageDuration: outage}
		assert.Equal(t, 100.0, job.Job{Calls: 500, Workers: 16, Server: server}.Run(t, newJobClient(paced)).Success(), outage)
	}
}

func TestPace_OtherTenantsOfOneTransport_AreNotDelayedByAProbe(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var limitedSends atomic.Int64
		spentServer := rejectUntilReset(time.Hour)
		transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Authorization") == "spent" {
				limitedSends.Add(1)
				return spentServer(req)
			}
			return testutil.RespondWithStatus(200)(req)
		}), paced)
		var limited sync.WaitGroup
		limited.Go(func() {
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Authorization", "spent"))
		})
		time.Sleep(time.Second)
		startTime := time.Now()
		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Authorization", "other")).Code)
		assert.Zero(t, time.Since(startTime))
		limited.Wait()
		assert.LessOrEqual(t, limitedSends.Load(), int64(1+8+1))
	})
}
