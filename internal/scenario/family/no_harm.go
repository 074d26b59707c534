package family

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// The hosts of the first four variants never fail.
	variantMixedRoutes, variantLongPolls, variantLatencyShift, variantBursts = "mixed routes", "long polls", "latency shift", "bursts"
	variantErrors, variantRestarts, variantSlowHost                          = "503s", "restarts", "slow host"

	metricHealthyFailures, metricHealthyLatency = "healthy hosts: more failures, points", "healthy hosts: more latency, %"
	metricFaultyFailures, metricFaultySends     = "faulty hosts: more failures, points", "faulty hosts: more sends, %"

	noHarmLength    = time.Minute
	longPollTimeout = 20 * time.Second
)

// NewNoHarm returns the family that compares a client with reference, on hosts whose capacity
// is unlimited. Limiting or hedging cannot help there, so it must cost little.
func NewNoHarm(reference Client) Family {
	return Family{
		Name: "No harm",
		variants: []string{
			variantMixedRoutes, variantLongPolls, variantLatencyShift, variantBursts, variantErrors, variantRestarts, variantSlowHost,
		},
		metrics: []Metric{
			{Name: metricHealthyFailures, MaxMean: 0.1},
			{Name: metricHealthyLatency, MaxMean: 5},
			{Name: metricFaultyFailures, MaxMean: 1},
			{Name: metricFaultySends, MaxMean: 12},
		},
		run: func(variant string, random generator, client Client) samples {
			stream := random.Uint64()
			expected, expectedSends := runUnlimitedHost(variant, newGenerator(random.seed, stream), reference)
			actual, actualSends := runUnlimitedHost(variant, newGenerator(random.seed, stream), client)
			moreFailures := actual.computeFailedPercent() - expected.computeFailedPercent()
			if variant == variantErrors || variant == variantRestarts || variant == variantSlowHost {
				return samples{metricFaultyFailures: moreFailures, metricFaultySends: 100 * (actualSends/expectedSends - 1)}
			}
			latencyRatio := computeMean(actual.listLatencies()) / computeMean(expected.listLatencies())
			return samples{metricHealthyFailures: moreFailures, metricHealthyLatency: 100 * (latencyRatio - 1)}
		},
	}
}

type unlimitedServer struct {
	variant                   string
	traffic                   *traffic
	random                    generator
	timeout, median, downtime time.Duration
	slowdown, errorRate       float64
	sendCount                 atomic.Int64
}

func (s *unlimitedServer) serveRequest(req *http.Request) reply {
	s.sendCount.Add(1)
	now := s.traffic.getTime()
	r := reply{status: http.StatusOK, latency: s.random.drawLatency(s.median, 0.3)}
	switch {
	case strings.HasSuffix(req.URL.Path, "poll"):
		// The duration is a property of the event that is awaited, so every copy takes as long.
		r.latency, _ = time.ParseDuration(req.URL.RawQuery)
	case strings.HasSuffix(req.URL.Path, "report"), s.variant == variantLatencyShift && now > noHarmLength/3:
		r.latency = clock.Scale(r.latency, s.slowdown)
	case s.variant == variantErrors && s.random.drawBool(s.errorRate),
		s.variant == variantRestarts && (now+20*s.timeout)%(30*s.timeout) < s.downtime:
		r = reply{status: http.StatusServiceUnavailable, latency: networkLatency}
	}
	return r
}

func runUnlimitedHost(variant string, random generator, client Client) (calls callList, sendCount float64) {
	timeout := random.drawDuration(500*time.Millisecond, 5*time.Second)
	t := newTraffic(random, 0)
	s := &unlimitedServer{
		variant: variant, traffic: t, random: random.fork(), timeout: timeout,
		median:    random.drawDuration(timeout/100, timeout/8),
		downtime:  clock.Scale(timeout, random.drawNumber(0.2, 1.5)),
		errorRate: random.drawNumber(0.05, 0.4),
	}
	s.slowdown = min(random.drawNumber(3, 20), 0.5*timeout.Seconds()/s.median.Seconds())
	if variant == variantSlowHost {
		s.median = clock.Scale(timeout, random.drawNumber(0.4, 0.9))
	}
	rate, otherRouteShare, burstSize := random.drawNumber(1, 50), random.drawNumber(0.05, 0.5), int(random.drawNumber(100, 1000))
	transports := newTransports(client, server(s.serveRequest), 1)
	send := func(random generator) {
		url, callTimeout := serviceURL+"items", timeout
		switch isOtherRoute := random.drawBool(otherRouteShare); {
		case isOtherRoute && variant == variantMixedRoutes:
			url = serviceURL + "report"
		case isOtherRoute && variant == variantLongPolls:
			url, callTimeout = serviceURL+"poll?"+random.drawDuration(5*time.Second, 30*time.Second).String(), longPollTimeout
		}
		t.recordRequest(random, transports, http.MethodGet, url, callTimeout)
	}
	t.generateArrivals(rate, noHarmLength/2, send)
	for i := 0; variant == variantBursts && i < burstSize; i++ {
		random := t.random.fork()
		t.running.Go(func() { send(random) })
	}
	t.generateArrivals(rate, noHarmLength, send)
	calls = t.awaitCalls()
	return calls, float64(s.sendCount.Load())
}
