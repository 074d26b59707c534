package ratelimit

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
)

func newQuotaResult(remaining, reset string) Result {
	return Result{Response: &http.Response{StatusCode: 200, Header: http.Header{"X-Ratelimit-Remaining": {remaining}, "X-Ratelimit-Reset": {reset}}}}
}

func newSession(registry *Registry, host, path string) *Session {
	session := new(Session)
	session.SelectOrigin(registry, &http.Request{URL: &url.URL{Path: path}}, hoststate.Key{Host: host})
	return session
}

func TestRegistry_ManyKeys_KeepsTheOneWithWaiters(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var registry Registry
		newSession(&registry, "spent", "").RecordResult(newQuotaResult("0", "60"))
		waiting := newSession(&registry, "spent", "")
		require.False(t, waiting.TryAcquire())
		go waiting.Acquire(clock.Caller{Context: t.Context()}, WaitLimits{clock.Forever, clock.Forever, clock.Forever})
		synctest.Wait()
		plenty := newQuotaResult("50", "60")
		for key := range 20_000 {
			newSession(&registry, strconv.Itoa(key), "").RecordResult(plenty)
		}
		keyCount := 0
		for range registry.TakeSnapshots(time.Now()) {
			keyCount++
		}
		assert.LessOrEqual(t, keyCount, hoststate.MaxEntries)
		assert.False(t, newSession(&registry, "spent", "").TryAcquire())
	})
}

func TestSession_IdleKey_IsNoLongerLimited(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var registry Registry
		newSession(&registry, "a", "").RecordResult(newQuotaResult("0", "10"))
		assert.True(t, newSession(&registry, "a", "").IsLimited())
		time.Sleep(limitTTL + 11*s)
		assert.False(t, newSession(&registry, "a", "").IsLimited())
		time.Sleep(hoststate.IdleTTL)
		assert.True(t, newSession(&registry, "a", "").TryAcquire())
		assert.True(t, registry.table.IsEmpty())
	})
}

func TestSession_QuotaAppearsLate_IsFound(t *testing.T) {
	t.Parallel()
	var registry Registry
	for range 1000 {
		newSession(&registry, "a", "").RecordResult(Result{Response: &http.Response{StatusCode: 200}})
	}
	assert.True(t, registry.table.IsEmpty())
	newSession(&registry, "a", "").RecordResult(newQuotaResult("50", "60"))
	assert.True(t, newSession(&registry, "a", "").IsLimited())
}

func TestSession_OlderCallQueuesLater_IsStillFirst(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var registry Registry
		newSession(&registry, "a", "").RecordResult(newQuotaResult("0", "10"))
		older, newer := newSession(&registry, "a", ""), newSession(&registry, "a", "")
		require.False(t, older.TryAcquire() || newer.TryAcquire())

		var calls sync.WaitGroup
		for _, session := range []*Session{newer, older} {
			calls.Go(func() {
				session.Acquire(clock.Caller{Context: context.Background()}, WaitLimits{clock.Forever, time.Minute, clock.Forever})
			})
			synctest.Wait()
		}
		calls.Wait()
		assert.True(t, older.waiter.Request.sendTime.Before(newer.waiter.Request.sendTime))
	})
}

func TestSession_PermitWithNoResult_IsReturned(t *testing.T) {
	t.Parallel()
	var registry Registry
	newSession(&registry, "a", "").RecordResult(newQuotaResult("1", "600"))
	session := newSession(&registry, "a", "")
	require.True(t, session.TryAcquire())
	require.False(t, newSession(&registry, "a", "").TryAcquire())
	session.End()
	assert.True(t, newSession(&registry, "a", "").TryAcquire())
}

func TestSession_NamedBucket_LimitsOnlyItsOwnRequests(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		header, spentPath, nextPath string
		shared                      bool
	}{
		"a resource, on a similar path": {"X-Ratelimit-Resource", "/search/issues", "/search/code", true},
		"a resource, on another path":   {"X-Ratelimit-Resource", "/search/issues", "/repos/a/b", false},
		"a bucket, in the same channel": {"X-Ratelimit-Bucket", "/channels/1/messages/7", "/channels/1/messages/8", true},
		"a bucket, in another channel":  {"X-Ratelimit-Bucket", "/channels/1/messages/7", "/channels/2/messages/7", false},
		"a bucket, on another route":    {"X-Ratelimit-Bucket", "/channels/1/messages/7", "/channels/1/pins", false},
	} {
		var registry Registry
		spent := newQuotaResult("0", "60")
		spent.Response.Header.Set(c.header, "name")
		newSession(&registry, "a", c.spentPath).RecordResult(spent)
		assert.Equal(t, c.shared, !newSession(&registry, "a", c.nextPath).TryAcquire(), name)
	}
}
