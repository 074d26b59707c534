package family_test

import (
	"flag"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario/family"
)

var (
	seedCount = flag.Uint64("seeds", 3, "the number of seeds for each variant")
	firstSeed = flag.Uint64("first-seed", 6, "the first seed")
)

// A mean over a few seeds is noisy. The comparison in bench checks the exact targets on many.
const samplingTolerance = 0.12

func newClient(opts ...retryhttp.Option) family.Client {
	return family.Client{NewTransport: func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base, opts...) }}
}

func TestFamily_SuitableOptions_MeetEveryTarget(t *testing.T) {
	hedge, limit := retryhttp.HedgeSlowRequests(true), retryhttp.LimitConcurrency(true)
	attemptTimeout := retryhttp.AttemptTimeout(family.WebhookAttemptTimeout)
	noHarm := family.NewNoHarm(newClient())
	withHandler := newClient()
	withHandler.WrapHandler = retryhttp.WrapHandler
	for name, test := range map[string]struct {
		family family.Family
		client family.Client
	}{
		"dependency":     {family.DeadDependency, newClient()},
		"hang":           {family.HangingAttempts, newClient(hedge)},
		"overload":       {family.Overload, newClient(limit)},
		"no harm, hedge": {noHarm, newClient(hedge)},
		"no harm, limit": {noHarm, newClient(limit)},
		"bad hosts":      {family.NewBadHosts(newClient(attemptTimeout, retryhttp.MaxAttempts(1))), newClient(attemptTimeout, retryhttp.UseCircuitBreaker(true))},
		"bad origin":     {family.BadOrigin, newClient(hedge, retryhttp.Failover(family.Origins...))},
		"chain":          {family.CallChain, withHandler},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			count := *seedCount
			if test.family.Name == family.BadOrigin.Name { // its scenarios have few calls, so they are quick and noisy
				count *= 6
			}
			for _, figure := range test.family.Measure(t, test.client, *firstSeed, count) {
				t.Logf("%s: %v", figure.Name, figure)
				assert.True(t, figure.IsMet(samplingTolerance), "%+v: %v", figure.Metric, figure)
			}
		})
	}
}

func TestOverload_EveryOption_KeepsGoodput(t *testing.T) {
	t.Parallel()
	client := newClient(retryhttp.LimitConcurrency(true), retryhttp.HedgeSlowRequests(true), retryhttp.UseCircuitBreaker(true), retryhttp.Pace(true))
	goodput := family.Overload.Measure(t, client, 0, 1)[0]
	assert.GreaterOrEqual(t, goodput.Mean, 75.0)
}

func TestFamily_NoProtection_MissesTheFirstTarget(t *testing.T) {
	t.Parallel()
	for _, f := range []family.Family{family.HangingAttempts, family.Overload, family.BadOrigin} {
		assert.False(t, f.Measure(t, newClient(), 0, 1)[0].IsMet(samplingTolerance), f.Name)
	}
}
