package clock

import (
	"context"
	"math/rand/v2"
	"time"
)

// Jitter is the source of one call's random delays. The zero value uses the
// process's generator. A seeded one is for one goroutine.
type Jitter struct {
	random *rand.Rand
}

type jitterSeedKey struct{}

// WithJitterSeed returns a context whose calls draw their delays from seed, so that
// a simulation can be replayed.
func WithJitterSeed(ctx context.Context, seed uint64) context.Context {
	return context.WithValue(ctx, jitterSeedKey{}, seed)
}

// NewJitter returns the source for a call with ctx.
func NewJitter(ctx context.Context) Jitter {
	seed, seeded := ctx.Value(jitterSeedKey{}).(uint64)
	if !seeded {
		return Jitter{}
	}
	return Jitter{rand.New(rand.NewPCG(seed, seed))}
}

// PickDuration returns a duration from low to high inclusive, or low if high is less.
// Low must not be negative.
func (j Jitter) PickDuration(low, high time.Duration) time.Duration {
	if high <= low {
		return low
	}
	valueCount := uint64(high-low) + 1
	if j.random == nil {
		return low + time.Duration(rand.Uint64N(valueCount))
	}
	return low + time.Duration(j.random.Uint64N(valueCount))
}
