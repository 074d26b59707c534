package e2e_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

// These tests simulate steady traffic to a group of three origins, in virtual
// time, while some of the origins are unhealthy.

const (
	regionLatency = 10 * time.Millisecond
	regionOutage  = 30 * time.Second
	regionRate    = 100 // calls a second, at which the targets are stated
)

var regionHosts = []string{"eu.example", "us.example", "ap.example"}

// A regionFault is how an unhealthy origin treats a request.
type regionFault func(*http.Request) (*http.Response, error)

func refuseConnection(*http.Request) (*http.Response, error) {
	time.Sleep(regionLatency / 10)
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

func respondAfterLatency(status int) regionFault {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(regionLatency)
		return &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
	}
}

func neverRespond(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

// regionTraffic is the load, and which origins fail under it.
type regionTraffic struct {
	rate           int           // calls a second
	warmUp         time.Duration // of healthy traffic, before the outage
	primaryIndex   int           // the origin that the caller addresses
	unhealthyCount int           // how many origins fail: the primary, and those next in order
}

// outageScenario is one simulation.
type outageScenario struct {
	regionTraffic
	fault           regionFault
	method          string
	deadline        time.Duration // of each call; zero for none
	option          retryhttp.Option
	extraOutage     time.Duration // how much longer than usual the outage lasts
	trailingTraffic time.Duration // how long the traffic goes on after the outage
}

// regionCall is what became of one call. Times count from the start of the outage.
type regionCall struct {
	startTime, duration time.Duration
	sends               []time.Duration
	firstHost           string
	ok                  bool
}

type regionCallKey struct{}

func (d outageScenario) recovery() time.Duration { return regionOutage + d.extraOutage }

// run returns the calls that began during the outage or after it.
func (d outageScenario) run(t *testing.T) (calls []*regionCall) {
	synctest.Test(t, func(t *testing.T) {
		outage := time.Now().Add(d.warmUp)
		var origins []string
		for _, host := range regionHosts {
			origins = append(origins, "https://"+host)
		}
		transport := retryhttp.New(regionNetwork{d, outage}, retryhttp.Failover(origins...), d.option)

		var running sync.WaitGroup
		for time.Since(outage) < d.recovery()+d.trailingTraffic {
			call := &regionCall{startTime: time.Since(outage)}
			if call.startTime >= 0 {
				calls = append(calls, call)
			}
			running.Go(func() {
				call.ok = d.send(context.WithValue(t.Context(), regionCallKey{}, call), transport, origins[d.primaryIndex])
				call.duration = time.Since(outage) - call.startTime
			})
			time.Sleep(time.Second / time.Duration(d.rate))
		}
		running.Wait()
	})
	return calls
}

func (d outageScenario) send(ctx context.Context, transport http.RoundTripper, url string) bool {
	if d.deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.deadline)
		defer cancel()
	}
	var body string
	if d.method == "POST" {
		body = "one book"
	}
	req, _ := http.NewRequestWithContext(ctx, d.method, url, strings.NewReader(body))
	resp, err := transport.RoundTrip(req)
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == 200
}

// regionNetwork is the base transport of a scenario.
type regionNetwork struct {
	outageScenario
	outage time.Time
}

func (n regionNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	now := time.Since(n.outage)
	call := req.Context().Value(regionCallKey{}).(*regionCall)
	if call.sends = append(call.sends, now); len(call.sends) == 1 {
		call.firstHost = req.URL.Host
	}
	offsetFromPrimary := (slices.Index(regionHosts, req.URL.Host) - n.primaryIndex + len(regionHosts)) % len(regionHosts)
	if offsetFromPrimary < n.unhealthyCount && now >= 0 && now < n.recovery() {
		return n.fault(req)
	}
	return respondAfterLatency(200)(req)
}

// outageTotals sums up the calls of one outage.
type outageTotals struct {
	calls, failed, slow, extraSends int
}

func (d outageScenario) countTotals(t *testing.T) (sum outageTotals) {
	for _, call := range d.run(t) {
		sum.calls++
		if !call.ok {
			sum.failed++
		}
		if call.duration > regionLatency*5/2 {
			sum.slow++
		}
		for _, at := range call.sends[min(1, len(call.sends)):] {
			if at < d.recovery() {
				sum.extraSends++
			}
		}
	}
	t.Logf("%+v", sum)
	return sum
}

// getPercentOfCalls returns a percentage of the calls. Noticing an unhealthy origin takes a number
// of calls, not a share of them, so lighter traffic is allowed the same number
// as the stated rate.
func (s outageTotals) getPercentOfCalls(percent float64) int {
	return int(float64(max(s.calls, regionRate*int(regionOutage/time.Second))) * percent / 100)
}

// forEachRegionTraffic runs test under several loads, for each number of unhealthy origins.
func forEachRegionTraffic(t *testing.T, unhealthyCounts []int, test func(*testing.T, regionTraffic)) {
	for _, traffic := range []regionTraffic{
		{rate: regionRate, warmUp: 2 * time.Second},
		{rate: regionRate, primaryIndex: 2},
		{rate: 2, warmUp: 30 * time.Second},
		{rate: 20, warmUp: 5 * time.Second, primaryIndex: 1},
		{rate: 400, warmUp: time.Second},
	} {
		if testing.Short() && traffic.rate > regionRate {
			continue
		}
		for _, traffic.unhealthyCount = range unhealthyCounts {
			name := fmt.Sprintf("%d unhealthy, %d a second, warm for %v", traffic.unhealthyCount, traffic.rate, traffic.warmUp)
			t.Run(name, func(t *testing.T) { test(t, traffic) })
		}
	}
}

func TestFailoverUnderLoad_FastFailures_LoseNoCall(t *testing.T) {
	for name, scenario := range map[string]outageScenario{
		"GET refused":  {method: "GET", fault: refuseConnection},
		"POST refused": {method: "POST", fault: refuseConnection},
		"GET got 500":  {method: "GET", fault: respondAfterLatency(500)},
	} {
		t.Run(name, func(t *testing.T) {
			forEachRegionTraffic(t, []int{1, 2}, func(t *testing.T, traffic regionTraffic) {
				scenario.regionTraffic = traffic
				actual := scenario.countTotals(t)
				assert.Zero(t, actual.failed, "failed calls")
				assert.LessOrEqual(t, actual.extraSends, actual.getPercentOfCalls(3), "sends beyond one a call")
				assert.LessOrEqual(t, actual.slow, actual.getPercentOfCalls(1), "calls past 2.5 times the healthy latency")
			})
		})
	}
}

func TestFailoverUnderLoad_WritesGet500_FewLostAndNoneRepeated(t *testing.T) {
	forEachRegionTraffic(t, []int{1, 2}, func(t *testing.T, traffic regionTraffic) {
		actual := outageScenario{regionTraffic: traffic, method: "POST", fault: respondAfterLatency(500)}.countTotals(t)
		assert.LessOrEqual(t, actual.failed, actual.getPercentOfCalls(0.5), "failed calls")
		assert.Zero(t, actual.extraSends, "sends beyond one a call")
	})
}

func TestFailoverUnderLoad_SilentOrigin_IsEjected(t *testing.T) {
	for name, tc := range map[string]struct {
		option      retryhttp.Option
		lostPercent float64
	}{
		"with AttemptTimeout": {retryhttp.AttemptTimeout(time.Second), 0},
		"by default":          {nil, 3},
	} {
		t.Run(name, func(t *testing.T) {
			forEachRegionTraffic(t, []int{1, 2}, func(t *testing.T, traffic regionTraffic) {
				actual := outageScenario{
					regionTraffic: traffic, method: "GET", fault: neverRespond, deadline: 4 * time.Second, option: tc.option,
				}.countTotals(t)
				assert.LessOrEqual(t, actual.failed, actual.getPercentOfCalls(tc.lostPercent), "failed calls")
			})
		})
	}
}

func TestFailoverUnderLoad_AllDown_ShareOneBudget(t *testing.T) {
	for name, fault := range map[string]regionFault{"refused": refuseConnection, "got 500": respondAfterLatency(500)} {
		t.Run(name, func(t *testing.T) {
			forEachRegionTraffic(t, []int{3}, func(t *testing.T, traffic regionTraffic) {
				actual := outageScenario{regionTraffic: traffic, method: "GET", fault: fault}.countTotals(t)
				assert.LessOrEqual(t, actual.extraSends, actual.getPercentOfCalls(10), "sends beyond one a call")
			})
		})
	}
}

// measureReturnTime returns how long after the recovery a call last failed or began elsewhere.
func (d outageScenario) measureReturnTime(t *testing.T) (longest time.Duration) {
	for _, call := range d.run(t) {
		if call.firstHost != regionHosts[d.primaryIndex] || !call.ok {
			longest = max(longest, call.startTime-d.recovery())
		}
	}
	return longest
}

func TestFailoverUnderLoad_Recovery_TrafficReturnsWithin15s(t *testing.T) {
	for name, fault := range map[string]regionFault{
		"refused": refuseConnection, "got 500": respondAfterLatency(500), "silent": neverRespond,
	} {
		for _, method := range []string{"GET", "POST"} {
			t.Run(method+" "+name, func(t *testing.T) {
				scenario := outageScenario{method: method, fault: fault, deadline: 4 * time.Second, trailingTraffic: 20 * time.Second}
				scenario.regionTraffic = regionTraffic{rate: regionRate, unhealthyCount: 1}
				longest := scenario.measureReturnTime(t)
				// The worst moment to recover is just after a probe, whenever those come.
				for scenario.extraOutage = 0; scenario.extraOutage < 15*time.Second; scenario.extraOutage += time.Second {
					for unhealthyCount := 1; unhealthyCount <= 3; unhealthyCount++ {
						scenario.regionTraffic = regionTraffic{rate: 4, unhealthyCount: unhealthyCount}
						longest = max(longest, scenario.measureReturnTime(t))
					}
				}
				t.Logf("back on the primary after at most %v", longest)
				assert.Less(t, longest, 15*time.Second)
			})
		}
	}
}
