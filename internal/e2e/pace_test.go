package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var paced = retryhttp.Pace(true)

// respondWithQuota responds with what remains of a limit of 10, and when that resets.
func respondWithQuota(status, remaining int, reset time.Duration) testutil.RoundTripFunc {
	return testutil.RespondWithStatus(status, "X-RateLimit-Limit", "10", "X-RateLimit-Remaining", strconv.Itoa(remaining),
		"X-RateLimit-Reset", strconv.Itoa(int(reset.Seconds())))
}

// rejectUntilReset is a server whose quota is spent until reset from now, and that says so truthfully.
func rejectUntilReset(reset time.Duration) testutil.RoundTripFunc {
	resetTime := time.Now().Add(reset)
	return func(req *http.Request) (*http.Response, error) {
		if remaining := time.Until(resetTime); remaining > 0 {
			return respondWithQuota(429, 0, remaining+time.Second-1)(req)
		}
		return respondWithQuota(200, 9, reset)(req)
	}
}

// newSpentTransport returns a paced transport whose first call has used the last of a quota.
func newSpentTransport(t *testing.T, reset time.Duration, opts ...retryhttp.Option) (*retryhttp.Transport, *testutil.Script) {
	base := testutil.NewScript(respondWithQuota(200, 0, reset), testutil.DelayStep(ms, rejectUntilReset(reset)))
	transport := retryhttp.New(base, append(opts, paced)...)
	require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
	return transport, base
}

func newGetWithTimeout(t *testing.T, d time.Duration) *http.Request {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return testutil.NewRequest(ctx, "GET", testutil.MockURL, nil)
}

func requireUnsent(t *testing.T, err error, reason retryhttp.Reason) {
	t.Helper()
	gaveUp, ok := errors.AsType[*retryhttp.Error](err)
	require.True(t, ok, "%v", err)
	assert.Equal(t, reason, gaveUp.Reason)
	assert.Zero(t, gaveUp.Attempts)
}

func TestPace_ResetThatFits_IsWaitedForExactly(t *testing.T) {
	for _, reset := range []time.Duration{time.Second, 30 * time.Second, 100 * time.Second} {
		testutil.RunVirtual(t, reset.String(), func(t *testing.T) {
			var log bytes.Buffer
			var watched []retryhttp.EventKind
			events := new(testutil.EventRecorder)
			transport, base := newSpentTransport(t, reset, events.AsOption(), retryhttp.Logger(slog.New(slog.NewTextHandler(&log, nil))),
				retryhttp.Watch(func(e retryhttp.Event) { watched = append(watched, e.Kind) }))

			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
			assert.GreaterOrEqual(t, base.SendTimes[1], reset)
			assert.InEpsilon(t, reset, base.SendTimes[1], 0.03)
			require.Equal(t, []string{"queue:pace"}, events.ListSteps())
			assert.Equal(t, base.SendTimes[1], events.Events[0].Delay)
			assert.Equal(t, []retryhttp.EventKind{retryhttp.EventWait, retryhttp.EventWake, retryhttp.EventQueue}, watched)
			assert.Contains(t, log.String(), "reason=pace")
		})
	}
	testutil.RunVirtual(t, "and not without Pace", func(t *testing.T) {
		transport, base := newSpentTransport(t, time.Minute)
		testutil.SendRequest(transport, testutil.NewRequest(retryhttp.WithPolicy(t.Context(), retryhttp.Pace(false)), "GET", testutil.MockURL, nil))
		assert.Zero(t, base.SendTimes[1])
	})
}

func TestPace_Rejection_PausesEveryCall(t *testing.T) {
	secondary := retryhttp.WaitFor(func(retryhttp.Attempt) time.Duration { return 20 * time.Second })
	for name, c := range map[string]struct {
		rejection testutil.RoundTripFunc
		opts      []retryhttp.Option
	}{
		"Retry-After":               {rejection: testutil.RespondWithStatus(429, "Retry-After", "20")},
		"which outranks a reset":    {rejection: testutil.RespondWithStatus(429, "Retry-After", "20", "RateLimit", `"a";r=0;t=90`)},
		"a 403 with a spent quota":  {rejection: respondWithQuota(403, 0, 20*time.Second)},
		"a 403 that a rule accepts": {testutil.RespondWithStatus(403), []retryhttp.Option{retryhttp.RetryIf(retryhttp.Status(403)), secondary}},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(c.rejection, testutil.RespondWithStatus(200))
			transport := retryhttp.New(base, append(c.opts, paced, retryhttp.MaxAttempts(1))...)
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
			assert.GreaterOrEqual(t, base.SendTimes[1], 20*time.Second)
			assert.Less(t, base.SendTimes[1], 22*time.Second)
		})
	}
}

func TestPace_LongWindow_IsOutlastedOnlyByDefault(t *testing.T) {
	for expected, opt := range map[int]retryhttp.Option{200: nil, 429: retryhttp.MaxElapsed(2 * time.Minute)} {
		synctest.Test(t, func(t *testing.T) {
			base := rejectUntilReset(15 * time.Minute)
			assert.Equal(t, expected, testutil.SendRequest(retryhttp.New(base, paced, opt), testutil.NewGet(t, testutil.MockURL)).Code)
		})
	}
}

func TestPace_PermitTooLate_FailsAtOnceIfVerified(t *testing.T) {
	for name, c := range map[string]struct {
		reset, deadline time.Duration
		opt             retryhttp.Option
		reason          retryhttp.Reason
	}{
		"deadline":        {time.Minute, 10 * time.Second, nil, retryhttp.ReasonDeadline},
		"MaxElapsed":      {time.Hour, 2 * time.Hour, retryhttp.MaxElapsed(100 * time.Second), retryhttp.ReasonMaxElapsed},
		"a monthly quota": {400 * time.Hour, 1000 * time.Hour, nil, retryhttp.ReasonMaxElapsed},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			transport, base := newSpentTransport(t, c.reset, c.opt)
			testutil.SendRequest(transport, newGetWithTimeout(t, c.reset*9/10)) // its probes verify the reset
			sendCount, startTime := base.CountSends(), time.Now()
			req, body := newGetWithTimeout(t, c.deadline), testutil.NewReadOnceBody("x")
			req.Method, req.Body = "POST", body

			err := testutil.SendRequest(transport, req).Err
			requireUnsent(t, err, c.reason)
			assert.ErrorContains(t, err, "rate limit")
			assert.Equal(t, sendCount, base.CountSends())
			assert.Zero(t, time.Since(startTime))
			assert.EqualValues(t, 1, body.CloseCount.Load())
		})
	}
	testutil.RunVirtual(t, "behind a window's worth of others", func(t *testing.T) {
		transport, base := newSpentTransport(t, time.Minute)
		var calls sync.WaitGroup
		for range 25 {
			calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
		}
		synctest.Wait()
		requireUnsent(t, testutil.SendRequest(transport, newGetWithTimeout(t, 80*time.Second)).Err, retryhttp.ReasonDeadline)
		assert.Less(t, time.Since(base.StartTime), 31*time.Second, "it waits only for the probes")
		calls.Wait()
	})
	testutil.RunVirtual(t, "when a report arrives while it waits", func(t *testing.T) {
		base := testutil.NewScript(respondWithQuota(200, 1, time.Second), testutil.DelayStep(100*ms, respondWithQuota(200, 0, 400*time.Hour)))
		transport := retryhttp.New(base, paced)
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		go testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		synctest.Wait()
		requireUnsent(t, testutil.SendRequest(transport, newGetWithTimeout(t, 30*time.Second)).Err, retryhttp.ReasonDeadline)
		assert.Equal(t, 100*ms, time.Since(base.StartTime))
	})
	testutil.RunVirtual(t, "a spent month is tried again after some minutes", func(t *testing.T) {
		transport := retryhttp.New(testutil.NewScript(respondWithQuota(200, 0, 400*time.Hour), testutil.RespondWithStatus(200)), paced)
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		time.Sleep(3 * time.Minute)
		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
	})
}

func TestPace_QueuedCallCanceled_OthersKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, base := newSpentTransport(t, time.Minute)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		var calls sync.WaitGroup
		calls.Go(func() {
			err := testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil)).Err
			assert.ErrorIs(t, err, context.Canceled)
			assert.Equal(t, time.Second, time.Since(base.StartTime))
		})
		synctest.Wait()
		calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Name", "older")) })
		synctest.Wait()
		calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Name", "younger")) })
		calls.Wait()
		require.Equal(t, 3, base.CountSends())
		assert.Equal(t, "older", base.Requests[1].Header.Get("Name"))
	})
}

func TestPace_DifferentKeys_HaveSeparateLimits(t *testing.T) {
	const aws = "AWS4-HMAC-SHA256 Credential=a/20270104/s3/aws4_request, Signature="
	byTenant := retryhttp.PaceKey(func(req *http.Request) string { return req.Header.Get("Tenant") })
	for name, c := range map[string]struct {
		header, first, second, url string
		opt                        retryhttp.Option
		shared                     bool
	}{
		"the same credential":       {"Authorization", "Bearer a", "Bearer a", testutil.MockURL + "/other", nil, true},
		"another token":             {"Authorization", "Bearer a", "Bearer b", testutil.MockURL, nil, false},
		"another API key":           {"X-Api-Key", "a", "b", testutil.MockURL, nil, false},
		"another signature":         {"Authorization", aws + "1", aws + "2", testutil.MockURL, nil, true},
		"another host":              {"Authorization", "Bearer a", "Bearer a", "http://other.test", nil, false},
		"another PaceKey":           {"Tenant", "a", "b", testutil.MockURL, byTenant, false},
		"one PaceKey, on two hosts": {"Tenant", "a", "a", "http://other.test", byTenant, true},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(respondWithQuota(200, 0, time.Minute))
			transport := retryhttp.New(base, paced, c.opt)
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, c.header, c.first))
			testutil.SendRequest(transport, testutil.NewGet(t, c.url, c.header, c.second))
			assert.Equal(t, c.shared, base.SendTimes[1] > 0)
		})
	}
}

func TestPace_LimitNeverLifts_EndsEveryCall(t *testing.T) {
	for name, rejection := range map[string]testutil.RoundTripFunc{
		"no header":     testutil.RespondWithStatus(429),
		"Retry-After":   testutil.RespondWithStatus(429, "Retry-After", "20"),
		"a spent quota": respondWithQuota(429, 0, time.Minute),
	} {
		for _, successes := range []int{0, 10} {
			testutil.RunVirtual(t, name+" after "+strconv.Itoa(successes), func(t *testing.T) {
				base := testutil.NewScript(append(slices.Repeat([]testutil.RoundTripFunc{testutil.RespondWithStatus(200)}, successes), testutil.DelayStep(10*ms, rejection))...)
				transport := retryhttp.New(base, paced)
				var calls sync.WaitGroup
				for range 50 {
					calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
				}
				calls.Wait()
				assert.Less(t, time.Since(base.StartTime), 10*time.Minute)
				assert.Less(t, base.CountSends(), 150)
			})
		}
	}
}

func TestPace_CallAlwaysRejected_EndsWhileOthersPass(t *testing.T) {
	for expected, opt := range map[int]retryhttp.Option{3: retryhttp.MaxAttempts(3), 25: nil} {
		synctest.Test(t, func(t *testing.T) {
			var rejectionCount atomic.Int64
			transport := retryhttp.New(testutil.DelayStep(10*ms, func(req *http.Request) (*http.Response, error) {
				if req.Method == "POST" {
					rejectionCount.Add(1)
					return testutil.RespondWithStatus(429)(req)
				}
				return testutil.RespondWithStatus(200)(req)
			}), paced, opt)
			ctx, stop := context.WithCancel(t.Context())
			var others sync.WaitGroup
			others.Go(func() {
				for ctx.Err() == nil {
					testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
				}
			})
			time.Sleep(time.Second)
			assert.Equal(t, 429, testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil)).Code)
			assert.InDelta(t, expected, rejectionCount.Load(), float64(expected/10))
			stop()
			others.Wait()
		})
	}
}

func TestPace_FailuresThatAreNoLimit_DelayNoFirstAttempt(t *testing.T) {
	for name, status := range map[string]func(time.Duration, *rand.Rand) (failed bool, status int){
		"an outage":     func(at time.Duration, _ *rand.Rand) (bool, int) { return at > time.Second && at < 6*time.Second, 503 },
		"a tenth 503":   func(_ time.Duration, r *rand.Rand) (bool, int) { return r.IntN(10) == 0, 503 },
		"half 500":      func(_ time.Duration, r *rand.Rand) (bool, int) { return r.IntN(2) == 0, 500 },
		"one 429 in 99": func(_ time.Duration, r *rand.Rand) (bool, int) { return r.IntN(99) == 0, 429 },
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			var mu sync.Mutex
			startTime, random, events := time.Now(), rand.New(rand.NewPCG(1, 1)), new(testutil.EventRecorder)
			transport := retryhttp.New(testutil.DelayStep(20*ms, func(req *http.Request) (*http.Response, error) {
				mu.Lock()
				defer mu.Unlock()
				if failed, status := status(time.Since(startTime), random); failed {
					return testutil.RespondWithStatus(status)(req)
				}
				return testutil.RespondWithStatus(200)(req)
			}), paced, events.AsOption())
			var calls sync.WaitGroup
			for range 2000 {
				time.Sleep(5 * ms)
				calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
			}
			calls.Wait()
			assert.Contains(t, events.ListSteps(), "retry:backoff")
			assert.False(t, slices.Contains(events.ListSteps(), "queue:pace"))
		})
	}
}

func TestPace_Final429_DelaysNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(429, "X-Should-Retry", "false"))
		transport := retryhttp.New(base, paced)
		for range 20 {
			assert.Equal(t, 429, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		}
		assert.Zero(t, time.Since(base.StartTime))
	})
}
