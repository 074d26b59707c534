package family

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	variantHang, variantSlow, variantFlaky, variantRestart, variantHealthy = "hang", "slow", "flaky and hang", "restart and hang", "healthy"

	failedSuffix, tailSuffix, sendsSuffix = ": failed, %", ": p99 / timeout", ": sends per call"

	hangCallCount = 2000
)

// HangingAttempts is GETs of which 0.1 to 5% hang or are 10 to 100 times slower. Flaky adds
// 1 to 30% of 503s, and a restart adds 0.2 to 1.5 timeouts of downtime in every 30.
var HangingAttempts = Family{
	Name:     "Hanging attempts",
	variants: []string{variantHang, variantSlow, variantFlaky, variantRestart, variantHealthy},
	metrics: []Metric{
		{Name: variantHang + failedSuffix, MaxMean: 0.1, MaxEach: 0.5},
		{Name: variantSlow + failedSuffix, MaxMean: 0.1, MaxEach: 0.5},
		{Name: variantFlaky + failedSuffix, MaxMean: 0.1, MaxEach: 0.5},
		{Name: variantRestart + failedSuffix, MaxMean: 1.5},
		{Name: variantHang + tailSuffix, MaxMean: 0.4},
		{Name: variantSlow + tailSuffix, MaxMean: 0.4},
		{Name: variantFlaky + tailSuffix, MaxMean: 0.4},
		{Name: variantHealthy + sendsSuffix, MaxMean: 1.03},
	},
	run: runHangingAttempts,
}

type hangingServer struct {
	variant                 string
	traffic                 *traffic
	random                  generator
	timeout, downtime       time.Duration
	median, slowRouteMedian time.Duration
	sigma, hangRate         float64
	errorRate               float64
	sendCount               atomic.Int64
}

func (s *hangingServer) serveRequest(req *http.Request) reply {
	median := s.median
	if req.URL.Path == "/report" {
		median = s.slowRouteMedian
	}
	r := reply{status: http.StatusOK, latency: s.random.drawLatency(median, s.sigma)}
	now := s.traffic.getTime()
	if now < 0 {
		return r
	}
	s.sendCount.Add(1)
	switch {
	case s.variant == variantHealthy:
	case s.variant == variantRestart && (now+15*s.timeout)%(30*s.timeout) < s.downtime:
		r = reply{latency: networkLatency}
	case s.variant == variantFlaky && s.random.drawBool(s.errorRate):
		r = reply{status: http.StatusServiceUnavailable, latency: networkLatency}
	case !s.random.drawBool(s.hangRate):
	case s.variant == variantSlow:
		r.latency = clock.Scale(r.latency, s.random.drawNumber(10, 100))
	default:
		r.latency = hangTime
	}
	return r
}

func runHangingAttempts(variant string, random generator, client Client) samples {
	timeout := random.drawDuration(300*time.Millisecond, 5*time.Second)
	rate := random.drawNumber(1, 50)
	length := clock.Scale(time.Second, hangCallCount/rate)
	warmUp := length / 5
	if random.drawBool(1.0 / 3) {
		warmUp = 0
	}
	t := newTraffic(random, warmUp)
	s := &hangingServer{
		variant: variant, traffic: t, random: random.fork(), timeout: timeout,
		median:    random.drawDuration(timeout/100, timeout/8),
		downtime:  clock.Scale(timeout, random.drawNumber(0.2, 1.5)),
		sigma:     random.drawNumber(0.2, 0.6),
		hangRate:  random.drawNumber(0.001, 0.05),
		errorRate: random.drawNumber(0.01, 0.3),
	}
	slowRouteShare := 0.0
	if random.drawBool(1.0 / 3) {
		slowRouteShare = 0.2
		s.slowRouteMedian = s.median
		s.median = clock.Scale(s.median, 1/random.drawNumber(3, 10))
	}
	transports := newTransports(client, server(s.serveRequest), []int{1, 10}[random.IntN(2)])
	t.generateArrivals(rate, length, func(random generator) {
		url := serviceURL + "items"
		if random.drawBool(slowRouteShare) {
			url = serviceURL + "report"
		}
		t.recordRequest(random, transports, http.MethodGet, url, timeout)
	})
	calls := t.awaitCalls().selectStarted(0, clock.Forever)
	return samples{
		variant + failedSuffix: calls.computeFailedPercent(),
		variant + tailSuffix:   calls.computeLatencyQuantile(0.99) / timeout.Seconds(),
		variant + sendsSuffix:  float64(s.sendCount.Load()) / float64(len(calls)),
	}
}
