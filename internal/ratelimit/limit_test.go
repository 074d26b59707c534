package ratelimit

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const s, ms = time.Second, time.Millisecond

var startTime = time.Unix(1_800_000_000, 0)

func newDemand(tokens float64) demand { return demand{load: load{requests: 1, tokens: tokens}} }

func newReport(remaining, size float64, reset time.Duration) retryheader.Quota {
	return retryheader.Quota{Remaining: remaining, Limit: size, Reset: reset, ResetKind: retryheader.ResetAt}
}

func newTokenReport(remaining, size float64, reset time.Duration) retryheader.Quota {
	q := newReport(remaining, size, reset)
	q.Weighted = true
	return q
}

// A step is an attempt that is sent at a time, and gets its response at once.
type step struct {
	at         time.Duration
	tokens     float64
	rejected   bool
	retryAfter time.Duration
	report     retryheader.Quota
}

func playSteps(steps []step) (l limit, next demand) {
	l = limit{startTime: startTime}
	for _, st := range steps {
		now := startTime.Add(st.at)
		a := response{attempt: l.recordSend(newDemand(max(st.tokens, 1)), now), receiveTime: now, accepted: !st.rejected, rejected: st.rejected, retryAfter: st.retryAfter}
		var reports []retryheader.Quota
		if st.report != (retryheader.Quota{}) {
			reports = append(reports, st.report)
		}
		next, _ = l.recordResponse(a, reports)
	}
	return l, next
}

func TestQuota_Reports_GiveThePermitTime(t *testing.T) {
	const now = time.Duration(0)
	for name, c := range map[string]struct {
		steps    []step
		inFlight int
		expected time.Duration
	}{
		"some is left":                       {[]step{{report: newReport(3, 100, 10*s)}}, 2, now},
		"what is left is in flight":          {[]step{{report: newReport(3, 100, 10*s)}}, 3, 10100 * ms},
		"after a reset, at the average rate": {[]step{{report: newReport(0, 100, 10*s)}}, 4, 10500 * ms},
		"the earliest of two rounded resets": {[]step{{report: newReport(1, 100, 10*s)}, {at: 900 * ms, report: newReport(0, 100, 10*s)}}, 0, 10100 * ms},
		"a new window":                       {[]step{{report: newReport(0, 100, 10*s)}, {at: 11 * s, report: newReport(99, 100, 10*s)}}, 50, now},
		"Retry-After outranks the reset":     {[]step{{rejected: true, retryAfter: 3 * s, report: newReport(0, 100, 10*s)}}, 0, 3100 * ms},
		"a reset rounded down to nothing":    {[]step{{rejected: true, report: newReport(0, 1000, 0)}}, 0, s},
		"no reset, so one at a time":         {[]step{{report: retryheader.Quota{Limit: 40}}}, 0, now},
		"no reset, and one is in flight":     {[]step{{report: retryheader.Quota{Limit: 40}}}, 1, clock.Forever},
		"others take nine in ten": {
			[]step{{report: newReport(99, 100, 10*s)}, {report: newReport(80, 100, 10*s)}}, 8, 11 * s},
		"a bucket refills before its reset": {
			[]step{{report: newReport(1, 16, 150*s)}, {report: newReport(0, 16, 160*s)}}, 0, 20 * s}, // one, and a reserve of one
		"tokens, by the size of the prompt": {
			[]step{{tokens: 400, report: newTokenReport(400, 1600, 120*s)}, {tokens: 400, report: newTokenReport(0, 1600, 160*s)}}, 0, 50 * s},
		"a window that slides": {
			[]step{{report: newReport(0, 32, 31*s)}, {at: 32 * s, report: newReport(0, 32, 31*s)}}, 0, 35 * s},
	} {
		l, next := playSteps(c.steps)
		for range c.inFlight {
			l.recordSend(next, startTime)
		}
		assert.InDelta(t, c.expected, max(l.findOpenTime(next).Sub(startTime), 0), float64(50*ms), name)
	}
}

func TestQuota_OvertakenReport_IsIgnored(t *testing.T) {
	l := limit{startTime: startTime}
	first, second := l.recordSend(smallestDemand, startTime), l.recordSend(smallestDemand, startTime)
	l.recordResponse(response{attempt: second, receiveTime: startTime.Add(10 * ms), accepted: true}, []retryheader.Quota{newReport(0, 100, 10*s)})
	l.recordResponse(response{attempt: first, receiveTime: startTime.Add(20 * ms), accepted: true}, []retryheader.Quota{newReport(1, 100, 10*s)})
	assert.Greater(t, l.findOpenTime(smallestDemand).Sub(startTime), 10*s)
}

func TestQuota_CallRejectedForItsSize_WaitsForTwiceAsMuch(t *testing.T) {
	_, next := playSteps([]step{{rejected: true, report: newTokenReport(200, 1000, 48*s)}})
	assert.InDelta(t, 0.4, next.minShare, 1e-9)
}

func TestDetector_FrequentRejections_StartTheThrottle(t *testing.T) {
	// Each pattern is repeated: 4 is a 429, 5 a 503, and a dot a success.
	for pattern, expected := range map[string]bool{
		"4":                     true,
		"4...":                  true,
		"4...................":  false,
		"5":                     false,
		"55.":                   true,
		"5....":                 false,
		"55555555555555555....": true,
	} {
		l := limit{startTime: startTime}
		for i := 0; i < 500 && l.throttle == nil; i++ {
			now, symbol := startTime.Add(time.Duration(i)*10*ms), pattern[i%len(pattern)]
			l.recordResponse(response{attempt: l.recordSend(smallestDemand, now), receiveTime: now.Add(ms), accepted: symbol == '.', rejected: symbol != '.', ambiguous: symbol == '5'}, nil)
		}
		assert.Equal(t, expected, l.throttle != nil, pattern)
	}
}

// sendUntil sends attempts one by one, as soon as l allows, until it should stop.
func sendUntil(l *limit, now time.Time, rejects func() bool, stop func() bool) time.Time {
	for i := 0; i < 10_000 && !stop(); i++ {
		a := response{attempt: l.recordSend(smallestDemand, getLater(now, l.findOpenTime(smallestDemand))), rejected: rejects()}
		a.receiveTime, a.accepted = a.sendTime.Add(10*ms), !a.rejected
		now = a.receiveTime
		l.recordResponse(a, nil)
	}
	return now
}

func TestThrottle_NoLongerUseful_IsRemoved(t *testing.T) {
	for name, minShare := range map[string]float64{"when rejections stop": 0, "when slowing down does not lessen them": 0.3} {
		l, random := limit{startTime: startTime}, rand.New(rand.NewPCG(1, 1))
		now := sendUntil(&l, startTime, func() bool { return random.Float64() < 0.3 }, func() bool { return l.throttle != nil })
		require.NotNil(t, l.throttle, name)
		sendUntil(&l, now, func() bool { return random.Float64() < minShare }, func() bool { return l.throttle == nil })
		assert.Nil(t, l.throttle, name)
		assert.Equal(t, minShare > 0, l.detector.thresholdScale > 1, name)
	}
}

// With nothing in flight, no response can come to open a limit, so it must name a time.
func TestLimit_AnyResponses_NamesAPermitTime(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		drawCount := func() float64 { return []float64{0, 0, 0.5, 1, 7, 100, 1e6, 1e15}[random.IntN(8)] }
		drawDuration := func() time.Duration {
			return []time.Duration{0, 0, ms, s, 5 * s, time.Minute, time.Hour}[random.IntN(7)]
		}
		l, now, size := limit{startTime: startTime}, startTime, drawCount()
		var inFlight []attempt
		for range 300 {
			if now = now.Add(drawDuration() / 100); len(inFlight) == 0 || random.IntN(2) == 0 {
				inFlight = append(inFlight, l.recordSend(newDemand(1+drawCount()/1e9), now))
				continue
			}
			i, rejected := random.IntN(len(inFlight)), random.IntN(3) == 0
			report := retryheader.Quota{Weighted: seed%2 == 0, Limit: size, Remaining: drawCount(), Reset: drawDuration(), ResetKind: retryheader.ResetKind(random.IntN(3))}
			next, _ := l.recordResponse(response{attempt: inFlight[i], receiveTime: now, accepted: !rejected, rejected: rejected, retryAfter: drawDuration()}, []retryheader.Quota{report}[:random.IntN(2)])
			if inFlight = append(inFlight[:i], inFlight[i+1:]...); len(inFlight) == 0 {
				require.Less(t, l.findOpenTime(next).Sub(now), 3*time.Hour, "seed %d", seed)
			}
		}
	}
}

// findOpenTime returns when d may be sent, leaving probes aside.
func (l *limit) findOpenTime(d demand) time.Time { return l.findPermitTime(d, never, false) }
