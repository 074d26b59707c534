package scenario_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/scenario"
)

const second = time.Second

// addLatency adds to the latency of another server's successes.
func addLatency(server func() scenario.Server, delay func(at time.Duration, random *rand.Rand) time.Duration) func() scenario.Server {
	return func() scenario.Server {
		serve := server()
		return func(at time.Duration, path string, random *rand.Rand) scenario.Reply {
			reply := serve(at, path, random)
			if reply.Status == 200 {
				reply.Delay += delay(at, random)
			}
			return reply
		}
	}
}

func drawLogNormalLatency(_ time.Duration, random *rand.Rand) time.Duration {
	return time.Duration(float64(40*ms) * math.Exp(0.7*random.NormFloat64()))
}

func getColdCacheLatency(at time.Duration, _ *rand.Rand) time.Duration {
	if at > 0 {
		return 100 * ms
	}
	return 0
}

func newPacketDroppingServer() scenario.Server {
	return func(at time.Duration, _ string, _ *rand.Rand) scenario.Reply {
		if at >= 0 && at < 5*second {
			return scenario.Reply{Delay: time.Hour}
		}
		return scenario.Reply{Status: 200}
	}
}

func addRestart(worker scenario.Worker) func() scenario.Server {
	return func() scenario.Server {
		down, up := scenario.NewOutageServer(5*second, 0)(), worker.Server()
		return func(at time.Duration, path string, random *rand.Rand) scenario.Reply {
			if reply := down(at, path, random); reply.Status != 200 {
				return reply
			}
			return up(at, path, random)
		}
	}
}

func drawPath(random *rand.Rand) string {
	return "/" + strings.Repeat("x", random.IntN(200))
}

func TestScenario_OtherFaults_CallsSucceed(t *testing.T) {
	restart := scenario.NewOutageServer(5*second, 0)
	for name, c := range map[string]struct {
		scenario.Scenario
		success float64
	}{
		"a restart over many endpoints":      {scenario.Scenario{Server: restart, Rate: 200, Path: drawPath}, 100},
		"a burst over many endpoints":        {scenario.Scenario{Server: restart, Burst: 300, Path: drawPath}, 100},
		"a restart across a fleet":           {scenario.Scenario{Server: restart, Rate: 800, Clients: 100}, 100},
		"a restart that drops packets":       {scenario.Scenario{Server: newPacketDroppingServer, Rate: 200, Timeout: second}, 100},
		"a burst that meets dropped packets": {scenario.Scenario{Server: newPacketDroppingServer, Burst: 200, Timeout: second}, 100},
		"a burst far from its server":        {scenario.Scenario{Server: restart, Burst: 1000, RoundTrip: second}, 99.5},
		"a burst with half the backends":     {scenario.Scenario{Server: scenario.NewFlakyServer(0.5), Burst: 1000}, 95},
		"a restart with a cold cache":        {scenario.Scenario{Server: addLatency(restart, getColdCacheLatency), Rate: 200}, 100},
		"a cold cache and stray failures":    {scenario.Scenario{Server: addLatency(scenario.NewOutageServer(5*second, 0.02), getColdCacheLatency), Rate: 200}, 95},
		"scattered latency, 20% failures":    {scenario.Scenario{Server: addLatency(scenario.NewFlakyServer(0.2), drawLogNormalLatency), Rate: 200}, 99.9},
		"scattered latency, half dead":       {scenario.Scenario{Server: addLatency(scenario.NewFlakyServer(0.5), drawLogNormalLatency), Rate: 200}, 95},
		"scattered latency, a restart":       {scenario.Scenario{Server: addLatency(scenario.NewOutageServer(5*second, 0.05), drawLogNormalLatency), Rate: 200}, 99},
		"scattered latency, dropped packets": {scenario.Scenario{Server: addLatency(newPacketDroppingServer, drawLogNormalLatency), Rate: 200, Timeout: second}, 99},
		"a quiet client, half dead":          {scenario.Scenario{Server: scenario.NewFlakyServer(0.5), Rate: 5, Length: 200 * second}, 95},
		"a fleet, half dead":                 {scenario.Scenario{Server: scenario.NewFlakyServer(0.5), Rate: 800, Clients: 100}, 95},
		"a long batch behind a rate limit":   {scenario.Scenario{Server: scenario.NewRateLimitedServer(20, 20), Burst: 1000}, 100},
		"a rate limit with little burst":     {scenario.Scenario{Server: scenario.NewRateLimitedServer(50, 5), Burst: 300}, 100},
		"a rate limit that says 503":         {scenario.Scenario{Server: scenario.NewTokenBucketServer(50, 10, scenario.Reply{Status: 503}), Burst: 1000}, 99.5},
		"a slow rate limit that says 503":    {scenario.Scenario{Server: scenario.NewTokenBucketServer(5, 5, scenario.Reply{Status: 503}), Burst: 150}, 99},
		"a backlog that could flood the server": {scenario.Scenario{
			Server: addRestart(scenario.Worker{Capacity: 1000, ShedPast: 200 * ms}), Rate: 400,
		}, 99.5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.RoundTrip, c.Length = max(c.RoundTrip, 10*ms), max(c.Length, 15*second)
			success := c.Run(t, newDefaultTransport).SelectPeriod(0, c.Length).Success()
			assert.GreaterOrEqual(t, success, c.success)
		})
	}
}

func TestOutage_ManyEndpoints_IsNotAmplified(t *testing.T) {
	s := scenario.StatedConditions.OutageScenario()
	s.Path = drawPath
	result := s.Run(t, newDefaultTransport)
	assert.Less(t, result.SelectPeriod(0, s.Length).ComputeSendsPerCall(), 1.05)
}

func TestScenario_OneBadEndpoint_OthersKeepRetries(t *testing.T) {
	limited := func(seconds string) scenario.Reply {
		return scenario.Reply{Status: 429, Header: http.Header{"Retry-After": {seconds}}}
	}
	for name, bad := range map[string]scenario.Reply{
		"always 500":              {Status: 500},
		"always 429, short delay": limited("1"),
		"always 429, long delay":  limited("20"),
		"always 429, beyond wait": limited("3600"),
	} {
		for _, badShare := range []float64{0.1, 0.9} {
			t.Run(fmt.Sprintf("%s, %v of calls", name, badShare), func(t *testing.T) {
				t.Parallel()
				flaky := scenario.NewFlakyServer(0.2)()
				result := scenario.Scenario{
					RoundTrip: 10 * ms, Rate: 200, Length: 30 * second,
					Path: func(random *rand.Rand) string {
						if random.Float64() < badShare {
							return fmt.Sprint("/v1/bad/", random.Int())
						}
						return fmt.Sprint("/v1/good/", random.Int())
					},
					Server: func() scenario.Server {
						return func(at time.Duration, path string, random *rand.Rand) scenario.Reply {
							if strings.Contains(path, "bad") {
								return bad
							}
							return flaky(at, path, random)
						}
					},
				}.Run(t, newDefaultTransport)
				result.Calls = slices.DeleteFunc(result.Calls, func(c scenario.Call) bool { return strings.Contains(c.Path, "bad") })
				assert.GreaterOrEqual(t, result.Success(), 99.5)
				assert.Less(t, result.Latency(0.99), second)
			})
		}
	}
}
