package backoff_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

const s = time.Second

func TestStrategy_WithoutJitter_GivesItsDelays(t *testing.T) {
	for name, c := range map[string]struct {
		curve    backoff.Strategy
		expected [5]time.Duration
	}{
		"none":                {backoff.None(), [...]time.Duration{0, 0, 0, 0, 0}},
		"constant":            {backoff.Constant(s), [...]time.Duration{s, s, s, s, s}},
		"linear":              {backoff.Linear(2*s, 7*s), [...]time.Duration{2 * s, 4 * s, 6 * s, 7 * s, 7 * s}},
		"a negative limit":    {backoff.Linear(s, -s), [...]time.Duration{0, 0, 0, 0, 0}},
		"an empty range":      {backoff.LinearJitter(2*s, s), [...]time.Duration{2 * s, 4 * s, 6 * s, 8 * s, 10 * s}},
		"doubling":            {backoff.Exponential(s, 10*s), [...]time.Duration{s, 2 * s, 4 * s, 8 * s, 10 * s}},
		"another factor":      {backoff.ExponentialFactor(16*s, 80*s, 1.5), [...]time.Duration{16 * s, 24 * s, 36 * s, 54 * s, 80 * s}},
		"a shrinking factor":  {backoff.ExponentialFactor(s, 9*s, 0.5), [...]time.Duration{s, s, s, s, s}},
		"a negative constant": {backoff.Constant(-s), [...]time.Duration{0, 0, 0, 0, 0}},
		"a nil function":      {backoff.Func(nil), [...]time.Duration{0, 0, 0, 0, 0}},
		"nil":                 {nil, [...]time.Duration{0, 0, 0, 0, 0}},
		"jitter on nothing":   {backoff.AdditiveJitter(nil), [...]time.Duration{0, 0, 0, 0, 0}},
	} {
		for i, expected := range c.expected {
			assert.Equal(t, expected, c.curve.Delay(i+1, 0), "%s, retry %d", name, i+1)
		}
	}
}

func TestStrategy_WithJitter_FillsItsRange(t *testing.T) {
	growing := backoff.Exponential(s, 30*s)
	for name, c := range map[string]struct {
		strategy            backoff.Strategy
		retry               int
		previous, low, high time.Duration
	}{
		"full":                      {backoff.FullJitter(growing), 3, 0, 0, 4 * s},
		"equal":                     {backoff.EqualJitter(growing), 3, 0, 2 * s, 4 * s},
		"additive":                  {backoff.AdditiveJitter(growing), 3, 0, 4 * s, 8 * s},
		"additive on a constant":    {backoff.AdditiveJitter(backoff.Constant(s)), 9, 0, s, 2 * s},
		"decorrelated, at first":    {backoff.DecorrelatedJitter(growing), 1, 0, s, 3 * s},
		"decorrelated":              {backoff.DecorrelatedJitter(growing), 3, 5 * s, s, 15 * s},
		"decorrelated constant":     {backoff.DecorrelatedJitter(backoff.Constant(s)), 9, 3 * s, s, 3 * s},
		"linear":                    {backoff.LinearJitter(2*s, 5*s), 3, 0, 6 * s, 15 * s},
		"linear from zero":          {backoff.LinearJitter(0, s), 100, 0, 0, 100 * s},
		"full on linear":            {backoff.FullJitter(backoff.Linear(s, 30*s)), 3, 0, 0, 3 * s},
		"full at the limit":         {backoff.FullJitter(growing), 100, 0, 0, 30 * s},
		"equal at the limit":        {backoff.EqualJitter(growing), 100, 0, 15 * s, 30 * s},
		"additive at the limit":     {backoff.AdditiveJitter(growing), 100, 0, 15 * s, 30 * s},
		"decorrelated at the limit": {backoff.DecorrelatedJitter(growing), 100, 30 * s, s, 30 * s},
	} {
		t.Run(name, func(t *testing.T) {
			delays := make([]time.Duration, 10_000)
			var drawing sync.WaitGroup
			for share := range slices.Chunk(delays, 50) {
				drawing.Go(func() {
					for i := range share {
						share[i] = c.strategy.Delay(c.retry, c.previous)
					}
				})
			}
			drawing.Wait()
			slices.Sort(delays)

			assert.GreaterOrEqual(t, delays[0], c.low)
			assert.LessOrEqual(t, delays[len(delays)-1], c.high)
			width := c.high - c.low
			for tenth := 1; tenth < 10; tenth++ {
				assert.InDelta(t, c.low+width*time.Duration(tenth)/10, delays[tenth*1000], float64(width/25))
			}
		})
	}
}

func TestStrategy_WrittenInsideDo_AllocatesNoMoreThanAnotherOption(t *testing.T) {
	ctx, succeed := t.Context(), func(context.Context) error { return nil }
	do := func(wait retryhttp.Option) { _ = retryhttp.Do(ctx, succeed, wait) }
	limit := time.Duration(len(t.Name())) * s // not a constant, which the compiler could lay out in advance

	plain := testing.AllocsPerRun(100, func() { do(retryhttp.MaxAttempts(3)) })
	assert.Equal(t, plain, testing.AllocsPerRun(100, func() { do(retryhttp.Backoff(backoff.Constant(limit))) }))
	assert.Equal(t, plain, testing.AllocsPerRun(100, func() { do(retryhttp.Backoff(backoff.LinearJitter(s, limit))) }))
	assert.Equal(t, plain, testing.AllocsPerRun(100, func() { do(retryhttp.Backoff(backoff.EqualJitter(backoff.Linear(s, limit)))) }))
	assert.Equal(t, plain, testing.AllocsPerRun(100, func() { do(retryhttp.Backoff(backoff.FullJitter(backoff.Exponential(s, limit)))) }))
}
