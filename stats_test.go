package retryhttp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestReadStats_NewOrHealthyTransport_HasNoHosts(t *testing.T) {
	t.Parallel()
	transport := retryhttp.New(testutil.RespondWithStatus(200))
	testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
	for _, transport := range []*retryhttp.Transport{transport, new(retryhttp.Transport)} {
		encoded, err := json.Marshal(transport.ReadStats())
		require.NoError(t, err)
		assert.JSONEq(t, `{"RetryCount":0,"HedgeCount":0,"RecoveredCount":0,"GiveUpCount":0,"Hosts":[]}`, string(encoded))
	}
}

func TestReadStats_OneCall_CountsWhatWasSent(t *testing.T) {
	t.Parallel()
	type faults = []retryhttptest.Fault
	unavailable, slow := retryhttptest.ReturnStatus(503), retryhttptest.DelayResponse(time.Hour)
	failPrepare := retryhttp.PrepareRetry(func(*http.Request, retryhttp.Attempt) error { return io.EOF })
	for name, test := range map[string]struct {
		faults   faults
		option   retryhttp.Option
		expected retryhttp.Stats
	}{
		"recovered":             {faults{unavailable, retryhttptest.RefuseConnection()}, nil, retryhttp.Stats{RetryCount: 2, RecoveredCount: 1}},
		"attempts exhausted":    {faults{unavailable, unavailable}, retryhttp.MaxAttempts(2), retryhttp.Stats{RetryCount: 1, GiveUpCount: 1}},
		"404":                   {faults{retryhttptest.ReturnStatus(404)}, nil, retryhttp.Stats{}},
		"deadline":              {faults{slow}, nil, retryhttp.Stats{GiveUpCount: 1}},
		"hedged":                {faults{slow}, retryhttp.HedgeAfter(time.Second), retryhttp.Stats{HedgeCount: 1}},
		"resumed":               {faults{retryhttptest.CutBody(2)}, nil, retryhttp.Stats{RetryCount: 1, RecoveredCount: 1}},
		"resume fails":          {faults{retryhttptest.CutBody(2), unavailable}, retryhttp.MaxAttempts(2), retryhttp.Stats{RetryCount: 1, GiveUpCount: 1}},
		"retry is not prepared": {faults{unavailable}, failPrepare, retryhttp.Stats{GiveUpCount: 1}},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			base := retryhttptest.InjectFaults(testutil.RespondWithText(200, "whole", "ETag", `"v1"`), test.faults...)
			transport := retryhttp.New(base, test.option)
			testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))

			stats := transport.ReadStats()
			stats.Hosts = nil
			assert.Equal(t, test.expected, stats)
			assert.Len(t, base.ListRequests(), int(1+stats.RetryCount+stats.HedgeCount))
		})
	}
}

func TestReadStats_Outage_ShowsWaitingCallsAndTrueCounts(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const callCount = 500
		base := testutil.NewScript(testutil.DelayStep(time.Millisecond, testutil.RespondWithStatus(503)))
		var sendEventCount atomic.Int64
		transport := retryhttp.New(base, retryhttp.Watch(func(event retryhttp.Event) {
			if event.Kind == retryhttp.EventSend {
				sendEventCount.Add(1)
			}
		}))
		var calls sync.WaitGroup
		for range callCount {
			calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
		}
		time.Sleep(10 * time.Millisecond)
		host := transport.ReadStats().Hosts[0]
		assert.False(t, host.Healthy)
		assert.Equal(t, callCount, host.WaitingCount)
		assert.Equal(t, map[retryhttp.Reason]int{retryhttp.ReasonBackoff: callCount}, host.WaitingByReason)

		time.Sleep(time.Second)
		host = transport.ReadStats().Hosts[0]
		assert.Greater(t, host.WaitingByReason[retryhttp.ReasonBudget], callCount*9/10)
		assert.Less(t, host.BudgetTokens, 1.0)

		calls.Wait()
		stats := transport.ReadStats()
		assert.EqualValues(t, base.CountSends()-callCount, stats.RetryCount)
		assert.Equal(t, stats.RetryCount, sendEventCount.Load())
		assert.EqualValues(t, callCount, stats.GiveUpCount)
		assert.Zero(t, stats.Hosts[0].WaitingCount)
	})
}

func TestReadStats_CanceledDuringRetryAfter_CountsNoRetryOrGiveUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		transport := retryhttp.New(testutil.RespondWithStatus(429, "Retry-After", "30"))
		ctx, cancel := context.WithCancel(t.Context())
		go testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
		synctest.Wait()
		host := transport.ReadStats().Hosts[0]
		assert.True(t, host.Healthy, "a rate limit is no failure")
		assert.Equal(t, 30*time.Second, time.Until(host.RetryAfterTime))
		assert.Equal(t, map[retryhttp.Reason]int{retryhttp.ReasonHint: 1}, host.WaitingByReason)

		cancel()
		synctest.Wait()
		stats := transport.ReadStats()
		assert.Zero(t, stats.RetryCount+stats.GiveUpCount)
		assert.Zero(t, stats.Hosts[0].WaitingCount)
	})
}

func TestReadStats_EveryOptionAndSecrets_MarshalsWithoutSecrets(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(200,
			"X-RateLimit-Limit", "100", "X-RateLimit-Remaining", "7", "X-RateLimit-Reset-After", "30", "X-RateLimit-Bucket", "SECRET"))
		transport := retryhttp.New(base, retryhttp.Pace(true), retryhttp.LimitConcurrency(true), retryhttp.HedgeSlowRequests(true), retryhttp.UseCircuitBreaker(true))
		const secretURL = "https://SECRET:SECRET@api.test:8443/SECRET?token=SECRET"
		testutil.SendRequest(transport, testutil.NewGet(t, secretURL, "Authorization", "SECRET"))
		withKey := retryhttp.WithPolicy(t.Context(), retryhttp.PaceKey(func(*http.Request) string { return "SECRET" }))
		testutil.SendRequest(transport, testutil.NewRequest(withKey, "GET", secretURL, nil))

		stats := transport.ReadStats()
		encoded, err := json.Marshal(stats)
		require.NoError(t, err)
		assert.NotContains(t, strings.ToUpper(string(encoded)), "SECRET")
		require.Len(t, stats.Hosts, 1)
		host := stats.Hosts[0]
		assert.Equal(t, "https://api.test:8443", host.Scheme+"://"+host.Host)
		assert.EqualValues(t, 100, host.QuotaLimit)
		assert.EqualValues(t, 7, host.QuotaRemaining)
		assert.WithinDuration(t, time.Now().Add(30*time.Second), host.QuotaResetTime, time.Second)
	})
}

func TestReadStats_ThousandsOfHosts_IsSortedAndUsesLinearMemory(t *testing.T) {
	const hostCount, maxBytesPerHost = 3000, 2 << 10
	transport := retryhttp.New(testutil.RespondWithStatus(503), retryhttp.MaxAttempts(1))
	for i := range hostCount {
		testutil.SendRequest(transport, testutil.NewGet(t, fmt.Sprintf("http://host%d.test", i)))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	hosts := transport.ReadStats().Hosts
	runtime.ReadMemStats(&after)

	assert.Len(t, hosts, hostCount)
	assert.True(t, slices.IsSortedFunc(hosts, func(a, b retryhttp.HostStats) int { return cmp.Compare(a.Host, b.Host) }))
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(hostCount*maxBytesPerHost))
}
