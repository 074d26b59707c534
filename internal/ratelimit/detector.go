package ratelimit

import "time"

// The weights of evidence. A score of 1 shows a limit. That takes more than about a twelfth of
// the responses being 429, or a third being 503.
const (
	isolated429Weight  = 1.0 / 16
	repeated429Weight  = 1.0 / 5 // with a Retry-After, or straight after another
	successVs429Weight = 1.0 / 150
	each503Weight      = 1.0 / 15
	successVs503Weight = 1.0 / 30
	maxOutageScore     = 0.55

	// Each false alarm multiplies the evidence that is needed by thresholdGrowth, up to maxThresholdScale.
	thresholdGrowth, maxThresholdScale = 3, 27
)

// A limitDetector weighs the rejections that no header explains, and says when they are frequent
// enough to be a limit. Stray ones must not slow a healthy host.
type limitDetector struct {
	score429, score503 float64
	// thresholdScale divides the weight of a rejection. It is above 0 if throttling has been
	// tried, and the rejections continued.
	thresholdScale float64

	afterRejection bool
	roundScore     float64   // from the 503s since roundStart
	roundStart     time.Time // zero between rounds

	firstRejection time.Time // that is still in evidence
	acceptedCount  float64   // since then
	hasRateSample  bool      // an attempt was both sent and accepted in that time
}

func (d *limitDetector) hasFoundLimit() bool { return d.score429 >= 1 || d.score503 >= 1 }

func (d *limitDetector) recordFalseAlarm() {
	*d = limitDetector{thresholdScale: min(thresholdGrowth*max(d.thresholdScale, 1), maxThresholdScale)}
}

func (d *limitDetector) recordRejection(r response) {
	if d.score429 == 0 && d.score503 == 0 && d.roundStart.IsZero() {
		d.firstRejection = r.receiveTime
		d.acceptedCount = 0
		d.hasRateSample = false
	}
	scale := max(d.thresholdScale, 1)
	switch {
	case r.ambiguous:
		d.roundScore += each503Weight / scale
		if d.roundStart.IsZero() {
			d.roundStart = r.sendTime
		}
	case d.afterRejection || r.retryAfter > 0:
		d.score429 += repeated429Weight / scale
	default:
		d.score429 += isolated429Weight / scale
	}
	d.afterRejection = true
}

// recordAcceptance also ends a round of 503s, if r was sent after the first of them. A limiter that
// rejects with 503, as nginx does, gives round after round. An outage is one long round, so a long
// round is never enough alone.
func (d *limitDetector) recordAcceptance(r response) {
	d.acceptedCount++
	d.hasRateSample = d.hasRateSample || r.tracked && r.sendTime.After(d.firstRejection)
	d.score429 = max(d.score429-successVs429Weight, 0)
	d.afterRejection = false
	d.roundScore -= successVs503Weight
	if !d.roundStart.IsZero() && (!r.tracked || !r.sendTime.After(d.roundStart)) {
		return
	}
	if r.sendTime.Sub(d.roundStart) > min(2*r.receiveTime.Sub(r.sendTime), time.Second) {
		d.roundScore = min(d.roundScore, maxOutageScore)
	}
	d.score503 = max(d.score503+d.roundScore, 0)
	d.roundScore = 0
	d.roundStart = time.Time{}
}
