package family

import (
	"context"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const metricPagesServed = "pages served, %"

// DeadDependency is a handler that calls a dead optional service, and then needs 40% of its
// timeout for other work. It counts the pages from four timeouts after the service died.
var DeadDependency = Family{
	Name:     "Dead dependency",
	variants: []string{"refused", "503"},
	metrics:  []Metric{{Name: metricPagesServed, MinMean: 99.5}},
	run:      runDeadDependency,
}

func runDeadDependency(variant string, random generator, client Client) samples {
	timeout := random.drawDuration(300*time.Millisecond, 5*time.Second)
	rate := random.drawNumber(2, 50)
	failure := reply{latency: networkLatency}
	if variant == "503" {
		failure.status = http.StatusServiceUnavailable
	}
	transport := client.NewTransport(server(func(*http.Request) reply { return failure }))
	t := newTraffic(random, 4*timeout)
	t.generateArrivals(rate, 30*time.Second, func(random generator) {
		t.recordCall(random, timeout, func(ctx context.Context) bool {
			sendRequest(transport, newRequest(ctx, http.MethodGet, serviceURL))
			return clock.Caller{Context: ctx}.Sleep(clock.Scale(timeout, 0.4)) == nil
		})
	})
	return samples{metricPagesServed: 100 - t.awaitCalls().selectStarted(0, clock.Forever).computeFailedPercent()}
}
