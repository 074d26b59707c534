package e2e_test

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestPace_LimitedCall_IsNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(respondWithQuota(200, 1, time.Minute), testutil.DelayStep(time.Second, respondWithQuota(200, 0, time.Minute)))
		transport := retryhttp.New(base, paced, retryhttp.HedgeAfter(10*ms))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 2, base.CountSends())
	})
}

func TestPace_DuringAPause_NoHedgeIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(5*time.Second, testutil.RespondWithStatus(200)), testutil.RespondWithStatus(429, "Retry-After", "60"))
		transport := retryhttp.New(base, paced, retryhttp.HedgeAfter(time.Second), retryhttp.MaxAttempts(1))
		var slow sync.WaitGroup
		slow.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
		synctest.Wait()
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		slow.Wait()
		assert.Equal(t, 2, base.CountSends())
	})
}

func TestPace_RejectedHedge_PausesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(2*time.Second, testutil.RespondWithStatus(200)), testutil.RespondWithStatus(429, "Retry-After", "60"), testutil.RespondWithStatus(200))
		transport := retryhttp.New(base, paced, retryhttp.HedgeAfter(time.Second))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.GreaterOrEqual(t, base.SendTimes[2], time.Minute)
	})
}

func TestPace_NestedCall_InheritsThePermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var transport *retryhttp.Transport
		transport = retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Token") == "expired" {
				assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewRequest(req.Context(), "GET", testutil.MockURL, nil)).Code)
			}
			return respondWithQuota(200, 1, time.Minute)(req)
		}), paced)
		startTime := time.Now()
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Token", "expired")).Code)
		assert.Zero(t, time.Since(startTime))
	})
}

func TestPace_RejectionAfterLimitExpired_StillPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plenty := respondWithQuota(200, 9, 10*time.Second)
		base := testutil.NewScript(plenty, testutil.DelayStep(3*time.Minute, testutil.RespondWithStatus(429, "Retry-After", "60")), plenty)
		transport := retryhttp.New(base, paced, retryhttp.MaxAttempts(1))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		var slow sync.WaitGroup
		slow.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
		time.Sleep(150 * time.Second)
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		slow.Wait()
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.GreaterOrEqual(t, base.SendTimes[3], 4*time.Minute)
	})
}

func TestPace_DeadOrigin_DoesNotDelayItsBackup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := new(testutil.EventRecorder)
		transport := retryhttp.New(testutil.DelayStep(50*ms, func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == "dead.test" {
				return testutil.RespondWithStatus(503)(req)
			}
			return testutil.RespondWithStatus(200)(req)
		}), paced, retryhttp.Failover("http://dead.test", "http://backup.test"), events.AsOption())
		var calls sync.WaitGroup
		for range 500 {
			time.Sleep(2 * ms)
			calls.Go(func() {
				assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, "http://dead.test")).Code)
			})
		}
		calls.Wait()
		assert.False(t, slices.Contains(events.ListSteps(), "queue:pace"))
	})
}

func TestPace_LimitFoundMeanwhile_DoesNotDelayAResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(time.Second, testutil.RespondWithStatus(404)), testutil.RespondWithStatus(429, "Retry-After", "60"), testutil.RespondWithStatus(200))
		transport := retryhttp.New(base, paced)
		var other sync.WaitGroup
		defer other.Wait()
		other.Go(func() {
			time.Sleep(ms)
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		})

		assert.Equal(t, 404, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		assert.Equal(t, time.Second, time.Since(base.StartTime))
	})
}

func TestPace_RejectedCall_IsNotRetriedAbove(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		testutil.RunVirtual(t, method, func(t *testing.T) {
			inner, base := newSpentTransport(t, 400*time.Hour)
			err := testutil.SendRequest(retryhttp.New(inner), testutil.NewRequest(t.Context(), method, testutil.MockURL, nil)).Err
			requireUnsent(t, err, retryhttp.ReasonMaxElapsed)
			assert.Zero(t, time.Since(base.StartTime))
		})
	}
}
