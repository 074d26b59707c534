package family

import (
	"net/http"
	"slices"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	goodputSuffix                              = ": goodput, % of capacity"
	metricGoodput                              = "all" + goodputSuffix
	metricFleetGoodput                         = "50 transports" + goodputSuffix
	metricPoolGoodput                          = "worker pools" + goodputSuffix
	metricRecovery, metricMedianLatency        = "succeed 10 to 20 s later, %", "median latency / timeout"
	overloadLength, recoveryStart, recoveryEnd = time.Minute, 70 * time.Second, 80 * time.Second

	normalLoad = 0.6
	fleetSize  = 50
)

// Overload offers a server 1.2 to 5 times its capacity for a minute, and then 0.6 times.
// There are 1, 10 or 50 transports, and a third of the scenarios are worker pools.
var Overload = Family{
	Name:     "Overload",
	variants: []string{variantFIFO, variantCancel, variantShed, variantThrash},
	metrics: []Metric{
		{Name: metricGoodput, MinMean: 80},
		{Name: variantFIFO + goodputSuffix, MinMean: 80},
		{Name: variantCancel + goodputSuffix, MinMean: 90},
		{Name: variantShed + goodputSuffix, MinMean: 80},
		{Name: variantThrash + goodputSuffix, MinMean: 55},
		{Name: metricFleetGoodput, MinMean: 75},
		{Name: metricPoolGoodput, MinMean: 80},
		{Name: metricRecovery, MinMean: 95},
		{Name: metricMedianLatency, MaxMean: 0.55},
	},
	run: runOverload,
}

func runOverload(variant string, random generator, client Client) samples {
	capacity := random.drawNumber(40, 120)
	offeredRate := capacity * random.drawNumber(1.2, 5)
	timeout := random.drawDuration(500*time.Millisecond, 5*time.Second)
	transports := newTransports(client, newQueueingServer(variant, random, capacity, timeout), []int{1, 10, fleetSize}[random.seed%3])
	isPool := random.seed/3%3 == 2
	t := newTraffic(random, time.Duration(random.IntN(2))*10*time.Second)
	send := func(random generator) { t.recordRequest(random, transports, http.MethodGet, serviceURL, timeout) }

	t.generateArrivals(normalLoad*capacity, 0, send)
	if isPool {
		runWorkerPool(t, transports, int(offeredRate*timeout.Seconds()), timeout)
	} else {
		t.generateArrivals(offeredRate, overloadLength, send)
	}
	t.generateArrivals(normalLoad*capacity, recoveryEnd, send)

	calls := t.awaitCalls()
	served := slices.DeleteFunc(calls.selectSucceeded(), func(c call) bool { return c.end < 0 || c.end >= overloadLength })
	goodput := 100 * float64(len(served)) / (capacity * overloadLength.Seconds())
	values := samples{
		metricGoodput:           goodput,
		variant + goodputSuffix: goodput,
		metricRecovery:          100 - calls.selectStarted(recoveryStart, recoveryEnd).computeFailedPercent(),
		metricMedianLatency:     served.computeLatencyQuantile(0.5) / timeout.Seconds(),
	}
	if len(transports) == fleetSize {
		values[metricFleetGoodput] = goodput
	}
	if isPool {
		values[metricPoolGoodput] = goodput
	}
	return values
}

func newQueueingServer(variant string, random generator, capacity float64, timeout time.Duration) *queueingServer {
	slotCount := int(random.drawNumber(2, 17))
	serviceTime := clock.Scale(time.Second, float64(slotCount)/capacity)
	return &queueingServer{
		variant: variant, random: random.fork(), slotCount: slotCount, serviceTime: serviceTime,
		sigma:        random.drawNumber(0.1, 0.6),
		maxQueueTime: clock.Scale(timeout, random.drawNumber(0.1, 0.5)),
		shedCost:     clock.Scale(serviceTime, random.drawNumber(0.1, 0.5)),
		thrashLoss:   random.drawNumber(0.02, 0.2),
	}
}

// runWorkerPool returns when the overload ends. A worker starts at most ten calls in a timeout,
// so that a client that rejects calls at once does not spin.
func runWorkerPool(t *traffic, transports []http.RoundTripper, workerCount int, timeout time.Duration) {
	for i := range workerCount {
		random := t.random.fork()
		transport := transports[i%len(transports):][:1]
		t.running.Go(func() {
			time.Sleep(clock.Scale(timeout, random.Float64()))
			for t.getTime() < overloadLength {
				nextStart := time.Now().Add(timeout / 10)
				t.recordRequest(random, transport, http.MethodGet, serviceURL, timeout)
				time.Sleep(time.Until(nextStart))
			}
		})
	}
	time.Sleep(overloadLength - t.getTime())
}
