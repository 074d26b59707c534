package curve_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/curve"
)

func FuzzCurve_Delay_StaysWithinItsLimit(f *testing.F) {
	extremes := []int64{math.MinInt64, -1, 0, 1, int64(time.Second), math.MaxInt64 - 1, math.MaxInt64}
	for _, first := range extremes {
		for _, other := range extremes {
			f.Add(first, other, other, 2.0, 100, other)
			f.Add(first, int64(time.Second), other, math.Inf(1), math.MaxInt, first)
			f.Add(first, int64(time.Second), other, math.NaN(), math.MinInt, first)
		}
	}
	f.Fuzz(func(t *testing.T, first, limit, upper int64, factor float64, retry int, previous int64) {
		c := curve.Curve{
			First: time.Duration(first), Limit: time.Duration(max(limit, 0)), Upper: time.Duration(upper), Factor: factor,
		}
		for _, c.Linear = range []bool{false, true} {
			if c.Jitter = 0; retry < math.MaxInt {
				require.LessOrEqual(t, c.Delay(retry, 0, clock.Jitter{}), c.Delay(retry+1, 0, clock.Jitter{}), "%+v shrinks", c)
			}
			for c.Jitter = range curve.Band + 1 {
				delay := c.Delay(retry, time.Duration(previous), clock.Jitter{})
				require.True(t, 0 <= delay && delay <= c.Limit, "%+v gave %v", c, delay)
			}
		}
	})
}
