package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/latency"
)

// playAttempts plays a pattern of successes (.), failures (x), slow successes (s), rate limits (r) and cancellations (c).
func playAttempts(e *ejection, now time.Time, pattern string) {
	outcomes := map[rune]hoststate.Outcome{'.': hoststate.Success, 's': hoststate.Success, 'x': hoststate.Failure, 'r': hoststate.RateLimited}
	for _, symbol := range pattern {
		overdueAfter := time.Second
		if symbol == 's' {
			overdueAfter = -1
		}
		e.recordResult(now, e.recordSend(now, overdueAfter), outcomes[symbol])
	}
}

func TestEjection_RecentAttempts_EjectAtThreshold(t *testing.T) {
	t.Parallel()
	for pattern, expected := range map[string]bool{
		"x": false, "xx": true, "x........x": true, "x.........x": false,
		"s.s": false, "s.s.s": true, "rrrrrr": false, "cccccc": false,
	} {
		var e ejection
		playAttempts(&e, startTime, pattern)
		assert.Equal(t, expected, e.isEjected(), pattern)
	}
}

func TestEjection_SilentOrigin_IsEjectedBeforeItsAttemptsEnd(t *testing.T) {
	t.Parallel()
	var e ejection
	for range 3 {
		e.recordSend(startTime, time.Second)
	}
	assert.True(t, e.admitCall(toTime(1), ReadProbe))
	assert.False(t, e.admitCall(toTime(1.01), ReadProbe))
}

func TestEjection_Probes_FollowTrafficOrBackoff(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		probe    ProbePolicy
		interval float64
		expected []float64
	}{
		"many reads":   {ReadProbe, 0.125, []float64{5, 10, 15, 20}},
		"many writes":  {WriteProbe, 0.125, []float64{10, 20, 30, 40}},
		"a few writes": {WriteProbe, 5, []float64{15, 45, 105, 195}},
		"never":        {NoProbe, 5, nil},
	} {
		var e ejection
		playAttempts(&e, startTime, "xx")
		var probeTimes []float64
		for seconds := c.interval; len(probeTimes) < 4 && seconds < 200; seconds += c.interval {
			if e.admitCall(toTime(seconds), c.probe) {
				probeTimes = append(probeTimes, seconds)
				playAttempts(&e, toTime(seconds), "x")
			}
		}
		assert.Equal(t, c.expected, probeTimes, name)
	}
}

func TestEjection_HalfOpen_AdmitsOneCallAtATimeUntilRestored(t *testing.T) {
	t.Parallel()
	var e ejection
	sentBefore := e.recordSend(toTime(-1), time.Hour)
	playAttempts(&e, startTime, "xx")
	e.recordResult(toTime(1), sentBefore, hoststate.Success)
	require.False(t, e.admitCall(toTime(1), ReadProbe), "an attempt from before the ejection is no probe")

	playAttempts(&e, toTime(10), "...x")
	require.False(t, e.admitCall(toTime(11), ReadProbe), "a failure ends the half-open state")

	now := toTime(30)
	for range restoreSuccesses {
		require.True(t, e.isEjected())
		require.True(t, e.admitCall(now, ReadProbe))
		send := e.recordSend(now, time.Second)
		require.False(t, e.admitCall(now, ReadProbe))
		e.recordResult(now, send, hoststate.Success)
	}
	assert.False(t, e.isEjected())
}

func TestOverdueTime_FollowsLatencyOrDeadline(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sampleCount                  int
		latency, remaining, expected float64
	}{
		"unknown, with a short deadline": {0, 0, 1, 0.25},
		"unknown, with 16 s":             {0, 0, 16, 1},
		"unknown, with no deadline":      {0, 0, 1e6, 2},
		"a route that was slow before":   {1, 3, 1, 6},
		"a known route":                  {20, 0.2, 1e6, 0.4},
		"a very fast route":              {20, 0.001, 1e6, 0.1},
	} {
		var record latency.Record
		for range c.sampleCount {
			record.AddSample(1, toDuration(c.latency))
		}
		assert.InEpsilon(t, toDuration(c.expected), ComputeOverdueTime(&record, 1, toDuration(c.remaining)), 0.1, name)
	}
}
