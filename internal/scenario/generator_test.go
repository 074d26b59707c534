package scenario_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/scenario"
)

// Goroutines that wake at the same instant run in any order, so each test allows a failure.
// bench runs many more scenarios.

func chooseSampleSize(full, short uint64) uint64 {
	if *isFullRun {
		return full
	}
	return short
}

func TestSpareCapacity_DefaultOptions_MatchPlainBackoff(t *testing.T) {
	t.Parallel()
	var failures []string
	for seed := range chooseSampleSize(60, 12) {
		w := scenario.GenerateSpareCapacity(seed)
		if v := scenario.CheckSuccessRate(w.RunMeasured(t, newDefaultTransport), w.RunMeasured(t, scenario.PlainBackoff)); !v.Passed {
			failures = append(failures, w.String()+": "+v.Detail)
		}
	}
	assert.LessOrEqual(t, len(failures), 1, failures)
}

func TestOverload_DefaultOptions_RecoverAsWithNoRetries(t *testing.T) {
	t.Parallel()
	var failures []string
	for seed := range chooseSampleSize(12, 3) {
		w := scenario.GenerateOverload(seed)
		if v := w.CheckRecovery(w.RunMeasured(t, newDefaultTransport), w.RunMeasured(t, scenario.NoRetries)); !v.Passed {
			failures = append(failures, w.String()+": "+v.Detail)
		}
	}
	assert.LessOrEqual(t, len(failures), int(chooseSampleSize(2, 1)), failures)
}

func TestChecks_UnsuitableClient_Fail(t *testing.T) {
	spare := scenario.GenerateSpareCapacity(1)
	assert.False(t, scenario.CheckSuccessRate(spare.RunMeasured(t, scenario.NoRetries), spare.RunMeasured(t, scenario.PlainBackoff)).Passed, spare)

	overload := scenario.GenerateOverload(5)
	check := overload.CheckRecovery(overload.RunMeasured(t, scenario.PlainBackoff), overload.RunMeasured(t, scenario.NoRetries))
	assert.True(t, !check.Passed && check.NeverRecovers, "%v: %+v", overload, check)
}

func TestDeadTenant_AnyTraffic_OthersSucceed(t *testing.T) {
	byPath := scenario.DeadTenant{Dead: "/t/1/items", Healthy: "/t/%d/items"}
	for name, c := range map[string]struct {
		scenario.DeadTenant
		scenario.Scenario
	}{
		"one path":           {byPath, scenario.Scenario{Rate: 50}},
		"many names":         {scenario.DeadTenant{Dead: "/users/%x", Healthy: "/items/%d"}, scenario.Scenario{Rate: 50}},
		"a credential":       {byPath, scenario.Scenario{Rate: 50, Carrier: scenario.InCredential}},
		"ten transports":     {byPath, scenario.Scenario{Rate: 100, Clients: 10}},
		"a pool of workers":  {byPath, scenario.Scenario{Workers: 200, Cold: true}},
		"many calls at once": {byPath, scenario.Scenario{Burst: 1000}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, c.Reply = range []scenario.Reply{{Status: 503}, {Status: 429}, {Status: 429, Header: http.Header{"Retry-After": {"1"}}}} {
				// Long enough that a call which stays for as long as the rest succeed would show.
				c.Share, c.RoundTrip, c.Length = 0.6, 10*ms, time.Duration(chooseSampleSize(150, 20))*second
				dead, healthy := c.SplitCalls(c.ApplyTo(c.Scenario).Run(t, newDefaultTransport))
				assert.GreaterOrEqual(t, healthy.ComputeSuccessWithin(20*second), 99.0, c.Reply)
				assert.Less(t, dead.Latency(1), 130*second, c.Reply)
			}
		})
	}
}
