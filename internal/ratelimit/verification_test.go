package ratelimit

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// listProbeOffsets sends whenever a quota that is spent for wait allows it. The server rejects until reopenAfter.
func listProbeOffsets(wait, reopenAfter time.Duration, probeRequested bool) (offsets []time.Duration, l limit) {
	l, _ = playSteps([]step{{report: newReport(0, 1_000_000, wait)}})
	for now := startTime; ; {
		now = getLater(now, l.findPermitTime(smallestDemand, now, probeRequested))
		elapsed := now.Sub(startTime)
		if elapsed >= wait {
			return offsets, l
		}
		offsets = append(offsets, elapsed.Round(100*ms))
		r := response{attempt: l.recordSend(smallestDemand, now), receiveTime: now, accepted: elapsed >= reopenAfter, rejected: elapsed < reopenAfter}
		l.recordResponse(r, []quotaReport{newReport(0, 1_000_000, wait-elapsed)})
		if r.accepted {
			return offsets, l
		}
	}
}

func TestVerification_SpentQuota_IsProbedOnSchedule(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wait, reopenAfter time.Duration
		probeRequested    bool
		expected          []time.Duration
	}{
		"a wait that fits":           {time.Minute, time.Minute, false, nil},
		"one that a call cannot":     {time.Minute, time.Minute, true, []time.Duration{100 * ms, 400 * ms, 1600 * ms, 6400 * ms, 25600 * ms, 30 * s}},
		"an hour":                    {time.Hour, time.Hour, false, []time.Duration{3600 * ms, 14400 * ms, 57600 * ms, 70 * s, 280 * s, 1120 * s}},
		"milliseconds":               {10_000 * s, 10 * s, false, []time.Duration{10 * s}},
		"a day, for a minute's wait": {12 * time.Hour, time.Minute, false, []time.Duration{43200 * ms, 70 * s}},
	} {
		offsets, l := listProbeOffsets(c.wait, c.reopenAfter, c.probeRequested)
		assert.Equal(t, c.expected, offsets, name)
		assert.Equal(t, c.reopenAfter < c.wait, l.hasDisprovedQuota(), name)
	}
}

func TestVerification_AnyTrueWait_GetsAtMostEightProbes(t *testing.T) {
	t.Parallel()
	for wait := 3 * s; wait < 100_000*time.Hour; wait += wait / 3 {
		offsets, l := listProbeOffsets(wait, wait, true)
		assert.LessOrEqual(t, len(offsets), maxRejectedProbes, wait)
		assert.NotEmpty(t, offsets, wait)
		assert.False(t, l.hasDisprovedQuota(), wait)
	}
}
