package scenario

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// A Generated scenario has a server and traffic that were drawn by seed.
type Generated struct {
	Scenario
	parameters []string
	random     *rand.Rand
}

// String says what was drawn.
func (g Generated) String() string { return strings.Join(g.parameters, ", ") }

func newGenerated(seed, kind uint64) *Generated {
	g := &Generated{Scenario: Scenario{Seed: seed}, random: rand.New(rand.NewPCG(seed, kind))}
	g.describe("seed %d", seed)
	g.Phase = g.drawDuration(time.Minute, time.Hour)
	g.Cold = g.drawOneIn(3)
	if g.Cold {
		g.describe("cold")
	}
	return g
}

func (g *Generated) describe(format string, values ...any) {
	g.parameters = append(g.parameters, fmt.Sprintf(format, values...))
}

func (g *Generated) drawOneIn(n int) bool { return g.random.IntN(n) == 0 }

func (g *Generated) drawUniform(low, high float64) float64 {
	return low + (high-low)*g.random.Float64()
}

// DrawLogUniform draws a number between low and high whose logarithm is uniform.
func DrawLogUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

func (g *Generated) drawDuration(low, high time.Duration) time.Duration {
	return time.Duration(DrawLogUniform(g.random, float64(low), float64(high))).Round(time.Millisecond)
}

// GenerateSpareCapacity draws a server that fails for a reason other than its load, so
// that any number of retries does it no harm.
func GenerateSpareCapacity(seed uint64) Generated {
	g := newGenerated(seed, 100)
	g.Length = time.Minute
	fails, failure, latency := g.drawFault(), g.drawFailure(), g.drawLatency()
	g.Server = func() Server {
		return func(at time.Duration, _ string, random *rand.Rand) Reply {
			if fails(at, random) {
				return failure
			}
			return Reply{Status: http.StatusOK, Delay: latency(at, random)}
		}
	}
	switch g.random.IntN(3) {
	case 0:
		g.Rate, g.Clients = DrawLogUniform(g.random, 10, 200), []int{1, 10}[g.random.IntN(2)]
		g.describe("%.0f calls/s on %d transports", g.Rate, g.Clients)
	case 1:
		g.Workers = int(DrawLogUniform(g.random, 4, 129))
		g.describe("%d workers", g.Workers)
	default:
		g.Burst = int(DrawLogUniform(g.random, 20, 1001))
		g.describe("%d calls at once", g.Burst)
	}
	g.drawFastPath()
	return *g
}

func (g *Generated) drawFault() (fails func(at time.Duration, random *rand.Rand) bool) {
	restart, share := time.Duration(0), g.drawUniform(0.05, 0.5)
	if g.drawOneIn(2) {
		restart, share = g.drawDuration(2*time.Second, 10*time.Second), 0.05*float64(g.random.IntN(2))
		g.describe("restart of %v", restart)
	}
	g.describe("%.0f%% failures", 100*share)
	return func(at time.Duration, random *rand.Rand) bool {
		return at >= 0 && (at < restart || random.Float64() < share)
	}
}

func (g *Generated) drawFailure() Reply {
	if g.drawOneIn(2) {
		g.describe("quick 503")
		return Reply{Status: http.StatusServiceUnavailable, Delay: g.drawDuration(time.Millisecond, 20*time.Millisecond)}
	}
	failure := Reply{Status: []int{0, http.StatusGatewayTimeout}[g.random.IntN(2)], Delay: g.drawDuration(2*time.Second, 10*time.Second)}
	g.describe("%s after %v", map[int]string{0: "timeout", http.StatusGatewayTimeout: "504"}[failure.Status], failure.Delay)
	return failure
}

func (g *Generated) drawLatency() func(at time.Duration, random *rand.Rand) time.Duration {
	median, sigma, growth := g.drawDuration(10*time.Millisecond, 20*time.Second), g.drawUniform(0.1, 1), 1.0
	g.describe("latency %v with sigma %.1f", median, sigma)
	if g.drawOneIn(3) {
		growth = 5
		g.describe("then five times longer")
	}
	return func(at time.Duration, random *rand.Rand) time.Duration {
		latency := float64(median) * math.Exp(sigma*random.NormFloat64())
		if at >= 0 {
			latency *= growth
		}
		return time.Duration(latency)
	}
}

// fastPath responds quickly, never fails, and costs the server nothing.
const fastPath = "/cached"

// drawFastPath gives a third of the scenarios calls to fastPath, and returns their
// share. In a third of those, the client cannot tell them from the rest.
func (g *Generated) drawFastPath() (share float64) {
	if !g.drawOneIn(3) {
		return 0
	}
	share, server := g.drawUniform(0.2, 0.5), g.Server
	g.describe("%.0f%% on a fast path", 100*share)
	if g.drawOneIn(3) {
		g.Carrier = Unseen
		g.describe("at the same URL")
	}
	g.Path = func(random *rand.Rand) string {
		if random.Float64() < share {
			return fastPath
		}
		return "/work"
	}
	g.Server = func() Server {
		serve := server()
		return func(at time.Duration, path string, random *rand.Rand) Reply {
			if path == fastPath {
				return Reply{Status: http.StatusOK, Delay: 5 * time.Millisecond}
			}
			return serve(at, path, random)
		}
	}
	return share
}

// GenerateOverload draws a server that slows down for a period, and that retries
// can then keep overloaded.
func GenerateOverload(seed uint64) Generated {
	g := newGenerated(seed, 200)
	load := g.drawUniform(0.6, 0.85)
	g.Length, g.RoundTrip, g.Clients = 150*time.Second, 2*time.Millisecond, []int{1, 10, 50}[g.random.IntN(3)]
	worker := Worker{Capacity: 200, Extra: time.Duration(g.drawUniform(0, 500)) * time.Millisecond, RandomExtra: g.drawOneIn(2)}
	g.describe("%.0f%% load on %d transports, successes take up to %v more", 100*load, g.Clients, worker.Extra)
	if g.drawOneIn(2) {
		g.drawShedding(worker)
	} else {
		g.drawTimeouts(worker)
	}
	g.Rate = load * worker.Capacity / (1 - g.drawFastPath())
	return *g
}

func (g *Generated) drawShedding(worker Worker) {
	worker.SlowPeriod, worker.ShedPast = g.drawDuration(3*time.Second, 20*time.Second), g.drawDuration(100*time.Millisecond, time.Second)
	worker.ShedStatus = []int{http.StatusServiceUnavailable, http.StatusTooManyRequests}[g.random.IntN(2)]
	worker.ShedCost, worker.ShedAtOnce = g.drawUniform(0.2, 0.8), g.drawOneIn(2)
	g.describe("slow for %v, %d %s past %v at %.2f of the cost", worker.SlowPeriod, worker.ShedStatus,
		map[bool]string{true: "on arrival", false: "after queueing"}[worker.ShedAtOnce], worker.ShedPast, worker.ShedCost)
	g.Server = worker.Server
}

func (g *Generated) drawTimeouts(worker Worker) {
	worker.SlowPeriod = g.drawDuration(3*time.Second, 8*time.Second)
	limit := g.drawDuration(time.Second, 3*time.Second)
	if g.drawOneIn(2) {
		g.Server, g.Timeout = worker.Server, limit
		g.describe("slow for %v, timeout after %v", worker.SlowPeriod, limit)
	} else {
		g.Server = addGateway(worker.Server, limit)
		g.describe("slow for %v, 504 after %v", worker.SlowPeriod, limit)
	}
}
