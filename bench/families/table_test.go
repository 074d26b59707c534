package families_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario/family"
)

var (
	seedCount      = flag.Uint64("seeds", 0, "run this many seeds of each variant")
	firstSeed      = flag.Uint64("first-seed", 2000, "the first seed")
	chartDirectory = flag.String("charts", "", "write the charts to this directory")
)

// A comparison's first client is the one that the targets are for.
type comparison struct {
	family  family.Family
	clients []family.Client
}

func listComparisons() []comparison {
	hedge, limit := retryhttp.HedgeSlowRequests(true), retryhttp.LimitConcurrency(true)
	attemptTimeout := retryhttp.AttemptTimeout(family.WebhookAttemptTimeout)
	defaults := newClient("retryhttp, default")
	withHandler := newClient("`WrapHandler`")
	withHandler.WrapHandler = retryhttp.WrapHandler
	failsafeRetry := newFailsafeClient("retry", newRetryPolicy)
	failsafeBreaker := newFailsafeClient("breaker", newRetryPolicy, newBreakerPolicy)
	failsafeHedge := newFailsafeClient("p95 hedge", newRetryPolicy, newHedgePolicy)
	failsafeLimiter := newFailsafeClient("limiter", newRetryPolicy, newLimiterPolicy)
	failsafeThrottler := newFailsafeClient("throttler", newRetryPolicy, newThrottlerPolicy)
	return []comparison{
		{family.DeadDependency, []family.Client{defaults, retryablehttpClient, failsafeBreaker}},
		{family.HangingAttempts, []family.Client{newClient("`HedgeSlowRequests`", hedge), defaults, retryablehttpClient, failsafeHedge}},
		{family.Overload, []family.Client{
			newClient("`LimitConcurrency`", limit), newClient("The same, with hedging", limit, hedge), defaults, retryablehttpClient, failsafeLimiter, failsafeThrottler,
		}},
		{family.NewNoHarm(defaults), []family.Client{
			newClient("Both", limit, hedge), newClient("`LimitConcurrency`", limit), newClient("`HedgeSlowRequests`", hedge), failsafeLimiter, failsafeThrottler,
		}},
		{family.NewBadHosts(newClient("", attemptTimeout, retryhttp.MaxAttempts(1))), []family.Client{
			newClient("`UseCircuitBreaker`", attemptTimeout, retryhttp.UseCircuitBreaker(true)), newClient("retryhttp, default", attemptTimeout),
			addAttemptTimeout(retryablehttpClient), separateByHost(newFailsafeClient("a breaker for each host", newRetryPolicy, newBreakerPolicy, newWebhookTimeoutPolicy)),
		}},
		{family.BadOrigin, []family.Client{
			newClient("`Failover` and hedging", hedge, retryhttp.Failover(family.Origins...)), newClient("`Failover`", retryhttp.Failover(family.Origins...)),
			retryablehttpClient, failsafeFailoverClient,
		}},
		{family.CallChain, []family.Client{withHandler, defaults, retryablehttpClient, failsafeRetry, failsafeBreaker}},
	}
}

func TestFamilies_EachClient_PrintsFigures(t *testing.T) {
	if *seedCount == 0 {
		t.Skip("pass -seeds N to run the comparison")
	}
	for _, c := range listComparisons() {
		t.Run(c.family.Name, func(t *testing.T) {
			t.Parallel()
			columns := make([][]family.Figure, len(c.clients))
			for i, client := range c.clients {
				columns[i] = c.family.Measure(t, client, *firstSeed, *seedCount)
				require.Len(t, columns[i], len(columns[0]), client.Name)
			}
			fmt.Print(formatTable(c, columns))
			writeChart(t, c, columns)
		})
	}
}

func formatTable(c comparison, columns [][]family.Figure) string {
	var table strings.Builder
	fmt.Fprintf(&table, "\n| %s | Target |", c.family.Name)
	for _, client := range c.clients {
		fmt.Fprintf(&table, " %s |", client.Name)
	}
	fmt.Fprintf(&table, "\n|%s\n", strings.Repeat("---|", 2+len(columns)))
	for row, first := range columns[0] {
		fmt.Fprintf(&table, "| %s | %s |", first.Name, formatTarget(first))
		for _, column := range columns {
			fmt.Fprintf(&table, " %v |", column[row])
		}
		table.WriteByte('\n')
	}
	return table.String()
}

func formatTarget(figure family.Figure) string {
	var parts []string
	if figure.MinMean > 0 {
		parts = append(parts, fmt.Sprint("≥ ", figure.MinMean))
	}
	if figure.MaxMean > 0 {
		parts = append(parts, fmt.Sprint("≤ ", figure.MaxMean))
	}
	if figure.MaxEach > 0 {
		parts = append(parts, fmt.Sprintf("(≤ %v)", figure.MaxEach))
	}
	if !figure.IsMet(0) {
		parts = append(parts, "missed")
	}
	return strings.Join(parts, " ")
}
