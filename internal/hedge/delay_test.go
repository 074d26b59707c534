package hedge

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/latency"
)

func TestSchedule_Delay_FollowsLatencyAndDeadline(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	known := latency.Estimate{Latency: 100 * ms, SampleCount: 400}
	for name, c := range map[string]struct {
		estimate                     latency.Estimate
		elapsed, remaining, expected time.Duration
	}{
		"twice the quantile":        {known, 0, time.Minute, 200 * ms},
		"a third of the time left":  {known, 0, 450 * ms, 150 * ms},
		"never before the quantile": {known, 0, 210 * ms, 100 * ms},
		"not if it cannot finish":   {known, 0, 140 * ms, clock.Forever},
		"later for a long poll":     {known, 10 * time.Second, time.Hour, 5 * time.Second},
		"no sample":                 {latency.Estimate{}, 0, 3 * time.Second, time.Second},
		"no sample and no deadline": {latency.Estimate{}, 0, clock.Forever, maxColdDelay},
	} {
		assert.InEpsilon(t, c.expected, Schedule{c.estimate}.ComputeDelay(c.elapsed, c.remaining), 0.01, name)
	}
}
