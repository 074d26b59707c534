package family

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	variantSlowGET, variantSlowPOST     = "slow, GET", "slow, POST"
	variantSilentGET, variantSilentPOST = "silent, GET", "silent, POST"
	variantSomeErrors, variantAllErrors = "30% 500s, POST", "all 500s, POST"

	metricSlowLatency, metricOriginSends = variantSlowGET + ": latency / healthy latency", "sends per call"
	metricPrimaryShare                   = "on the primary 2 minutes later, %"

	faultLength, returnStart, returnEnd = 300 * time.Second, 420 * time.Second, 480 * time.Second
)

// Origins are what a client of [BadOrigin] may fail over between. Calls name the first.
var Origins = []string{"http://primary.test", "http://secondary.test", "http://tertiary.test"}

// BadOrigin makes the primary slow, silent or failing for 300 s, at 0.2 to 5 calls a second.
// The POSTs have no idempotency key, so one that reaches the primary may be lost.
var BadOrigin = Family{
	Name:     "Slow and failing origins",
	variants: []string{variantSlowGET, variantSlowPOST, variantSomeErrors, variantSilentGET, variantSilentPOST, variantAllErrors},
	metrics: []Metric{
		{Name: metricSlowLatency, MaxMean: 1.6},
		{Name: variantSlowPOST + failedSuffix, MaxMean: 2},
		{Name: variantSomeErrors + failedSuffix, MaxMean: 4},
		{Name: variantSilentGET + failedSuffix, MaxMean: 0.5},
		{Name: variantSilentPOST + failedSuffix, MaxMean: 5},
		{Name: variantAllErrors + failedSuffix, MaxMean: 7},
		{Name: metricOriginSends, MaxMean: 1.15},
		{Name: metricPrimaryShare, MinMean: 95},
	},
	run: runBadOrigin,
}

type originGroup struct {
	variant          string
	traffic          *traffic
	random           generator
	median           time.Duration
	slowdown         float64
	faultSendCount   atomic.Int64
	primarySendCount atomic.Int64 // from returnStart
}

func (g *originGroup) serveRequest(req *http.Request) reply {
	now := g.traffic.getTime()
	isPrimary := strings.HasSuffix(Origins[0], req.URL.Host)
	r := reply{status: http.StatusOK, latency: g.random.drawLatency(g.median, 0.3)}
	if isPrimary && now >= returnStart {
		g.primarySendCount.Add(1)
	}
	if now < 0 || now >= faultLength {
		return r
	}
	g.faultSendCount.Add(1)
	switch {
	case !isPrimary:
	case g.variant == variantSlowGET, g.variant == variantSlowPOST:
		r.latency = clock.Scale(r.latency, g.slowdown)
	case g.variant == variantSilentGET, g.variant == variantSilentPOST:
		r.latency = hangTime
	case g.variant == variantAllErrors, g.random.drawBool(0.3):
		r.status = http.StatusInternalServerError
	}
	return r
}

func runBadOrigin(variant string, random generator, client Client) samples {
	t := newTraffic(random, 2*time.Minute)
	g := &originGroup{
		variant: variant, traffic: t, random: random.fork(),
		median:   random.drawDuration(50*time.Millisecond, 2*time.Second),
		slowdown: random.drawNumber(4, 20),
	}
	timeout := clock.Scale(g.median, random.drawNumber(8, 30))
	_, method, _ := strings.CutLast(variant, " ")
	transports := newTransports(client, server(g.serveRequest), 1)
	t.generateArrivals(random.drawNumber(0.2, 5), returnEnd, func(random generator) {
		t.recordRequest(random, transports, method, Origins[0]+"/items", timeout)
	})
	all := t.awaitCalls()
	calls, later := all.selectStarted(0, faultLength), all.selectStarted(returnStart, returnEnd)
	return samples{
		variant + ": latency / healthy latency": computeMean(calls.listLatencies()) / computeMean(all.selectStarted(-clock.Forever, 0).listLatencies()),
		variant + failedSuffix:                  calls.computeFailedPercent(),
		metricOriginSends:                       float64(g.faultSendCount.Load()) / float64(len(calls)),
		metricPrimaryShare:                      min(100*float64(g.primarySendCount.Load())/float64(max(len(later), 1)), 100),
	}
}
