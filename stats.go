package retryhttp

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/ratelimit"
)

// Stats is a snapshot of what a [Transport] has done and knows. It is made of plain values,
// marshals to JSON, and holds no path, query or credential.
type Stats struct {
	RetryCount     int64 // retries and resumes that were sent
	HedgeCount     int64 // hedges that were sent
	RecoveredCount int64 // calls that succeeded on a retry, and downloads that were finished by resuming
	// GiveUpCount is the calls and downloads that ended after a transient failure, a rejection or
	// their deadline. It leaves out cancellations, and failures such as a 404 that are not retried.
	GiveUpCount int64
	// Hosts has the origins that failed in the last 10 minutes, or that an option keeps state for,
	// ordered by Host and Scheme.
	Hosts []HostStats
}

// HostStats is the state of one origin.
type HostStats struct {
	Host   string // in lower case, with the port unless it is the scheme's default
	Scheme string
	// Healthy is false if the origin is ejected, or its last two attempts failed. A rate limit is no failure.
	Healthy             bool
	ConsecutiveFailures int
	// EjectionTime is when the origin was ejected, if it is now. [Failover] and [UseCircuitBreaker] act on that.
	EjectionTime time.Time `json:",omitzero"`
	// RetryAfterTime is when the delay that the origin last asked for ends, if it has not yet.
	RetryAfterTime time.Time `json:",omitzero"`

	// WaitingCount is the calls that are waiting now to send an attempt, and WaitingByReason says why.
	WaitingCount    int
	WaitingByReason map[Reason]int `json:",omitempty"`
	// BudgetTokens is how many retries could be sent now without queueing. The origins of a
	// failover group share the budget of its first.
	BudgetTokens float64
	// ConcurrencyLimit is the limit of [LimitConcurrency], or zero while the host is not limited.
	// InFlightCount is the attempts that count towards it.
	ConcurrencyLimit float64
	InFlightCount    int

	// RateLimit and RateLimitConcurrency are the requests a second, and at once, that [Pace] has learned
	// from rejections, summed over the origin's credentials and buckets. They are zero if it has not.
	RateLimit            float64
	RateLimitConcurrency float64
	// These are the server's quota, as it last reported it. Of several, it is the one with the smallest
	// share left. QuotaLimit is zero if there is none.
	QuotaLimit     float64
	QuotaRemaining float64
	QuotaResetTime time.Time `json:",omitzero"`
}

// waitReasons are the reasons for which a call can wait.
var waitReasons = [...]Reason{ReasonBackoff, ReasonHint, ReasonBudget, ReasonPace, ReasonOverloaded}

// counters are the totals in Stats.
type counters struct {
	retries, hedges, recoveries, giveUps atomic.Int64
}

func (c *counters) countStop(result *attemptResult, decision retryDecision, caller clock.Caller) {
	if isFailedCall(result, decision, caller) {
		c.giveUps.Add(1)
	}
}

// countWaitingCall adds the call to those that wait for an origin. The caller must subtract
// 1 from the returned counter when the wait ends.
func (c *call) countWaitingCall(key hoststate.Key, reason Reason) *atomic.Int64 {
	counter := &c.getOrCreateHost(key).waitingCalls[slices.Index(waitReasons[:], reason)]
	counter.Add(1)
	return counter
}

// ReadStats returns a snapshot of the transport's counters and of the state of its hosts. Its
// cost is linear in the hosts that have state, and it holds each host's locks only briefly.
func (t *Transport) ReadStats() Stats {
	stats := Stats{
		RetryCount:     t.counters.retries.Load(),
		HedgeCount:     t.counters.hedges.Load(),
		RecoveredCount: t.counters.recoveries.Load(),
		GiveUpCount:    t.counters.giveUps.Load(),
		Hosts:          []HostStats{},
	}
	now := time.Now()
	hosts := map[hoststate.Key]HostStats{}
	for key, host := range t.hosts.table.All(now) {
		hosts[key] = host.readStats(key, now)
	}
	for key, limit := range t.rateLimits.TakeSnapshots(now) {
		host, found := hosts[key]
		if !found {
			host = newHostState().readStats(key, now)
		}
		host.addRateLimit(&limit)
		hosts[key] = host
	}
	stats.Hosts = slices.AppendSeq(stats.Hosts, maps.Values(hosts))
	slices.SortFunc(stats.Hosts, func(a, b HostStats) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Scheme, b.Scheme))
	})
	return stats
}

func (h *HostStats) addRateLimit(limit *ratelimit.Snapshot) {
	h.RateLimit += limit.Rate
	h.RateLimitConcurrency += limit.Concurrency
	if limit.HasQuota && (h.QuotaLimit == 0 || limit.Remaining/limit.Limit < h.QuotaRemaining/h.QuotaLimit) {
		h.QuotaLimit, h.QuotaRemaining, h.QuotaResetTime = limit.Limit, limit.Remaining, limit.ResetTime
	}
}

func (h *hostState) readStats(key hoststate.Key, now time.Time) HostStats {
	origin := h.origin.TakeSnapshot(now)
	stats := HostStats{
		Host:                key.Host,
		Scheme:              key.Scheme,
		Healthy:             origin.Healthy,
		ConsecutiveFailures: origin.ConsecutiveFailures,
		EjectionTime:        origin.EjectionTime,
		RetryAfterTime:      origin.DelayEnd,
		BudgetTokens:        h.budget.CountTokens(),
	}
	stats.ConcurrencyLimit, stats.InFlightCount = h.concurrency.Load().GetLimit()
	for i, reason := range waitReasons {
		count := int(h.waitingCalls[i].Load())
		if count == 0 {
			continue
		}
		if stats.WaitingByReason == nil {
			stats.WaitingByReason = map[Reason]int{}
		}
		stats.WaitingByReason[reason] = count
		stats.WaitingCount += count
	}
	return stats
}
