package retryhttp_test

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var registryHostCount = flag.Int("registry.hosts", 10_000, "number of failing hosts in the test of bounded host state")

func TestHostRegistry_SpellingsOfOneOrigin_ShareOneEntry(t *testing.T) {
	t.Parallel()
	transport := retryhttp.New(testutil.RespondWithStatus(503), retryhttp.MaxAttempts(1))
	for _, origin := range []string{"http://a.test", "http://A.test", "http://a.test:80", "http://a.test:8080", "https://a.test:443"} {
		testutil.SendRequest(transport, testutil.NewGet(t, origin))
	}
	failureCounts := map[string]int{}
	for _, host := range transport.ReadStats().Hosts {
		failureCounts[host.Scheme+"://"+host.Host] = host.ConsecutiveFailures
	}
	assert.Equal(t, map[string]int{"http://a.test": 3, "http://a.test:8080": 1, "https://a.test": 1}, failureCounts)
}

func TestHostRegistry_ManyHostsFailedADayAgo_KeepsTheBudgetOfTheActiveHost(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const idleHostCount, callCount = 3000, 250
		base := testutil.NewScript(testutil.DelayStep(time.Millisecond, testutil.RespondWithStatus(503)))
		transport := retryhttp.New(base)
		singleAttempt := retryhttp.WithPolicy(t.Context(), retryhttp.MaxAttempts(1))
		for i := range idleHostCount {
			testutil.SendRequest(transport, testutil.NewRequest(singleAttempt, "GET", fmt.Sprintf("http://host%d.test", i), nil))
		}
		time.Sleep(24 * time.Hour)

		var calls sync.WaitGroup
		for range callCount {
			calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
		}
		calls.Wait()
		assert.Less(t, base.CountSends()-idleHostCount, callCount*11/10)
		assert.Len(t, transport.ReadStats().Hosts, 1)
	})
}

func TestHostRegistry_EntryExpiresDuringAttempt_RecordsTheFailure(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.DelayStep(hoststate.IdleTTL+time.Minute, testutil.RespondWithStatus(503))
		transport := retryhttp.New(base, retryhttp.MaxAttempts(1), retryhttp.LimitConcurrency(true))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		hosts := transport.ReadStats().Hosts
		require.Len(t, hosts, 1)
		assert.Equal(t, 1, hosts[0].ConsecutiveFailures)
	})
}

func TestHostRegistry_ManyHostsWithEveryOption_StaysBounded(t *testing.T) {
	base := testutil.RespondWithStatus(429, "X-RateLimit-Limit", "10", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset-After", "600")
	transport := retryhttp.New(base, retryhttp.MaxAttempts(1),
		retryhttp.Pace(true), retryhttp.LimitConcurrency(true), retryhttp.UseCircuitBreaker(true), retryhttp.HedgeSlowRequests(true))
	heapBefore := testutil.MeasureHeap()
	for i := range *registryHostCount {
		testutil.SendRequest(transport, testutil.NewGet(t, fmt.Sprintf("http://host%d.test", i)))
	}
	assert.Less(t, testutil.MeasureHeap()-heapBefore, int64(12<<20))
	assert.LessOrEqual(t, len(transport.ReadStats().Hosts), 2*hoststate.MaxEntries, "the host table and the rate-limit table each have a cap")
}
