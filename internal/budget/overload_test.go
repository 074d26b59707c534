package budget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOverloadProbe_Backlog_StartsOnlyIfRetriesMayBeTheCause(t *testing.T) {
	t.Parallel()
	now := startTime.Add(1500 * ms)
	for name, c := range map[string]struct {
		failure                   failure
		probe                     overloadProbe
		noFirstAttempts, expected bool
	}{
		"retries fail while some succeed": {failure: unavailable, probe: overloadProbe{failureScore: overloadScore}, expected: true},
		"a backlog of timeouts":           {failure: timedOut, expected: true},
		"not for a restart":               {failure: unavailable},
		"not with no first attempts":      {failure: timedOut, noFirstAttempts: true},
		"not for a batch":                 {failure: timedOut, probe: overloadProbe{retrySurplus: batchSurplus + 1}},
		"not as a window reopens":         {failure: closedWindow, probe: overloadProbe{failureScore: overloadScore}},
		"not twice in a period":           {failure: timedOut, probe: overloadProbe{endTime: startTime}},
		"again in the next":               {failure: timedOut, probe: overloadProbe{endTime: startTime.Add(-ms)}, expected: true},
	} {
		s, _ := newBacklog(2, c.failure)
		s.probe = c.probe
		if !c.noFirstAttempts {
			s.lastFirstAttempt = now
		}
		s.updateOverloadProbe(now)
		assert.Equal(t, c.expected, s.probe.running, name)
	}
}

func TestOverloadProbe_IndependentFailures_EndIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		timeouts  bool
		sendTimes []time.Duration // of the attempts that failed
		ends      bool
	}{
		"failures that continue":       {false, []time.Duration{500 * ms, second, 1500 * ms, 2 * second}, true},
		"one burst of them":            {false, []time.Duration{second, 1001 * ms, 1002 * ms, 1003 * ms}, false},
		"those sent before the probe":  {false, []time.Duration{-4 * second, -3 * second, -2 * second, -second}, false},
		"a few in each of two periods": {false, []time.Duration{8 * second, 9 * second, 11 * second, 12 * second}, false},
		"timeouts for a few seconds":   {true, []time.Duration{2 * second, 3 * second, 4 * second, 5 * second}, false},
		"timeouts for several seconds": {true, []time.Duration{2 * second, 4 * second, 6 * second, 12 * second}, true},
	} {
		probe := overloadProbe{running: true, timeoutBacklog: c.timeouts, lastIndependentFailure: startTime}
		for _, sendTime := range c.sendTimes {
			probe.recordProbeFailure(startTime.Add(sendTime), startTime.Add(sendTime), 0)
		}
		assert.Equal(t, c.ends, !probe.running, name)
	}
}
