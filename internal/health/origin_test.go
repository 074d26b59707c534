package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

var startTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func toDuration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func toTime(seconds float64) time.Time { return startTime.Add(toDuration(seconds)) }

// recordOutcomes plays a pattern of successes (.) and failures (x) for a call with no other origin.
func recordOutcomes(o *Origin, now time.Time, pattern string) (changes []Change) {
	for _, symbol := range pattern {
		outcome := hoststate.Success
		if symbol == 'x' {
			outcome = hoststate.Failure
		}
		if change := o.RecordResult(now, Result{Outcome: outcome}); change != Unchanged {
			changes = append(changes, change)
		}
	}
	return changes
}

func TestOrigin_RunOfFailures_IsDownUnlessItsErrorRateExplainsIt(t *testing.T) {
	t.Parallel()
	const flaky = "x.x.xx..x.x.xx..x.x.xx..x.x.xx.."
	for pattern, expected := range map[string]bool{
		"xxxx":                         false,
		"....xxxxx":                    true,
		"xxxxx.":                       false,
		flaky + "xxxxxxxx":             false,
		flaky + "xxxxxxxxxxxxxxxxxxxx": true,
	} {
		var o Origin
		recordOutcomes(&o, startTime, pattern)
		assert.Equal(t, expected, o.IsDown(), pattern)
		assert.Equal(t, expected, o.AdmitCall(startTime, ReadProbe) == Down, pattern)
	}
}

func TestOrigin_Outage_ReportsEachTransitionOnce(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []Change{WasEjected, WasRestored}, recordOutcomes(new(Origin), startTime, "..xxxxxxxxxx..."))
}

func TestOrigin_OutageDuration_RestartsAfterSuccessOrLongGap(t *testing.T) {
	t.Parallel()
	var o Origin
	for _, step := range []struct {
		seconds  float64
		pattern  string
		expected float64
	}{{0, "x", 0}, {30, "x", 30}, {31, ".", 0}, {32, "x", 0}, {40, "x", 8}, {200, "x", 0}} {
		recordOutcomes(&o, toTime(step.seconds), step.pattern)
		assert.Equal(t, toDuration(step.expected), o.GetOutageDuration(), step)
	}
}

func TestOrigin_ServerDelay_AppliesToOtherCallsWithinBounds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		requested, estimated             time.Duration
		expectedDelay, expectedRejection time.Duration
	}{
		"as asked":    {30 * time.Second, 0, 30 * time.Second, 30 * time.Second},
		"a day":       {24 * time.Hour, 0, time.Hour, time.Minute},
		"an estimate": {0, 30 * time.Second, 30 * time.Second, 0},
	} {
		var o Origin
		o.RecordResult(startTime, Result{Outcome: hoststate.RateLimited, RequestedDelay: c.requested, EstimatedDelay: c.estimated})
		assert.Equal(t, Delayed, o.AdmitCall(startTime.Add(c.expectedDelay-1), ReadProbe), name)
		assert.Equal(t, Available, o.AdmitCall(startTime.Add(c.expectedDelay), ReadProbe), name)
		assert.True(t, o.IsRejecting(startTime.Add(c.expectedRejection-1)), name)
		assert.False(t, o.IsRejecting(startTime.Add(c.expectedRejection)), name)
		assert.True(t, o.TakeSnapshot(startTime).Healthy, name)
	}
}
