package family

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	variantBadRequest, variantQuietOutage, variantBusyOutage = "a request that always fails", "outage, one call at a time", "outage, 10 to 50 a second"
	variantFlakyBottom, variantBottomRestart                 = "flaky bottom service", "restart under load"

	bottomSendsSuffix = ": sends at the bottom per call"
	metricTimeToFail  = variantBadRequest + ": seconds to fail"

	linkDropRate                       = 0.01
	chainWarmUp, chainLength           = 10 * time.Second, 30 * time.Second
	serialCallCount, bottomRestartTime = 10, 3 * time.Second
)

// CallChain is 3 or 4 services in a row, each with 1 to 10 replicas that use the client.
// Each link drops 1% of requests.
var CallChain = Family{
	Name:     "Call chains",
	variants: []string{variantBadRequest, variantQuietOutage, variantBusyOutage, variantFlakyBottom, variantBottomRestart},
	metrics: []Metric{
		{Name: variantBadRequest + bottomSendsSuffix, MaxEach: 6.5},
		{Name: metricTimeToFail, MaxEach: 30},
		{Name: variantQuietOutage + bottomSendsSuffix, MaxEach: 6.5},
		{Name: variantBusyOutage + bottomSendsSuffix, MaxEach: 1.2},
		{Name: variantFlakyBottom + failedSuffix, MaxMean: 1},
		{Name: variantBottomRestart + failedSuffix, MaxMean: 1},
	},
	run: runCallChain,
}

// A link is a base transport that reaches a random replica of the next service. As on a
// network, the values of the caller's context do not cross it.
type link struct {
	random   generator
	replicas []http.Handler
}

func (l link) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(networkLatency)
	if l.random.drawBool(linkDropRate) {
		return nil, syscall.ECONNRESET
	}
	recorder := httptest.NewRecorder()
	ctx := clock.WithJitterSeed(context.Background(), l.random.Uint64())
	l.replicas[l.random.IntN(len(l.replicas))].ServeHTTP(recorder, req.WithContext(ctx))
	return recorder.Result(), nil
}

// newService returns the link to a service that calls next, and returns 503 if that fails.
func newService(random generator, client Client, next link) link {
	service := link{random: random.fork()}
	for _, transport := range newTransports(client, next, 1+random.IntN(10)) {
		var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if !sendRequest(transport, newRequest(req.Context(), http.MethodGet, req.URL.String())) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		if client.WrapHandler != nil {
			handler = client.WrapHandler(handler)
		}
		service.replicas = append(service.replicas, handler)
	}
	return service
}

func runCallChain(variant string, random generator, client Client) samples {
	t := newTraffic(random, chainWarmUp)
	var sendCount atomic.Int64
	next := link{random: random.fork()}
	errorRate := random.drawNumber(0.05, 0.3)
	next.replicas = []http.Handler{http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		now := t.getTime()
		if now < 0 {
			return
		}
		sendCount.Add(1)
		switch {
		case variant == variantFlakyBottom && !random.drawBool(errorRate), variant == variantBottomRestart && now > bottomRestartTime:
		case variant == variantBadRequest:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
	top := next
	for range 2 + random.IntN(2) {
		top = newService(random, client, top)
	}
	transports := newTransports(client, top, 1)
	send := func(random generator) { t.recordRequest(random, transports, http.MethodGet, serviceURL, 0) }
	rate := random.drawNumber(10, 50)
	t.generateArrivals(rate, -chainWarmUp/2, send)
	time.Sleep(-t.getTime()) // so that no earlier call meets the fault
	switch variant {
	case variantBadRequest:
		send(t.random)
	case variantQuietOutage:
		for range serialCallCount {
			send(t.random)
		}
	case variantBusyOutage:
		t.generateArrivals(rate, 2*chainLength, send)
	default:
		t.generateArrivals(rate, chainLength, send)
	}
	calls := t.awaitCalls().selectStarted(0, clock.Forever)
	return samples{
		variant + bottomSendsSuffix:   float64(sendCount.Load()) / float64(len(calls)),
		variant + failedSuffix:        calls.computeFailedPercent(),
		variant + ": seconds to fail": calls.computeLatencyQuantile(1),
	}
}
