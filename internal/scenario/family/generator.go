package family

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/scenario"
)

// A generator draws the parameters and events of a scenario. It is safe for concurrent use.
type generator struct {
	*rand.Rand
	seed uint64
}

func newGenerator(seed, stream uint64) generator {
	return generator{rand.New(&lockedSource{source: rand.NewPCG(seed, stream)}), seed}
}

// fork returns an independent generator, so that a client's extra requests do not change the arrivals.
func (g generator) fork() generator { return newGenerator(g.seed, g.Uint64()) }

func (g generator) drawBool(probability float64) bool { return g.Float64() < probability }

// drawNumber draws from a log-uniform distribution.
func (g generator) drawNumber(low, high float64) float64 {
	return scenario.DrawLogUniform(g.Rand, low, high)
}

func (g generator) drawDuration(low, high time.Duration) time.Duration {
	return time.Duration(g.drawNumber(float64(low), float64(high)))
}

// drawLatency draws from a log-normal distribution.
func (g generator) drawLatency(median time.Duration, sigma float64) time.Duration {
	return clock.Scale(median, math.Exp(sigma*g.NormFloat64()))
}

type lockedSource struct {
	mu     sync.Mutex
	source rand.Source
}

func (s *lockedSource) Uint64() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source.Uint64()
}
