package ratelimit

import "time"

const (
	// minWindowSize is the smallest window that is worth a rejection to find the end of.
	minWindowSize = 20
	// windowEndProbes attempts are sent one at a time when a window is due to end.
	windowEndProbes = 3
	// A window has ended as expected if its count is within windowTolerance of the last one's.
	windowTolerance = 0.1
)

// A windowDetector recognizes a fixed window from Retry-After alone: the same number of attempts is
// accepted between one pause and the next. The rejection that ends a window is the only way to learn
// when it resets, and is no reason to slow down.
type windowDetector struct {
	size      float64   // accepted before the last pause, or 0 if too few
	startTime time.Time // when that pause ended
	usedCount float64   // since then
	paused    bool
}

func (w *windowDetector) recordSend(now time.Time) {
	if w.paused {
		*w = windowDetector{size: w.usedCount, startTime: now}
		if w.size < minWindowSize {
			w.size = 0
		}
	}
	w.usedCount++
}

func (w *windowDetector) recordRejection(r response) {
	w.paused = w.paused || r.retryAfter > minRetryAfter
	if r.tracked {
		w.usedCount--
	}
}

// isEnding reports whether a rejection is due.
func (w *windowDetector) isEnding() bool {
	return !w.paused && w.size > 0 && w.usedCount >= w.size && w.usedCount < w.size+windowEndProbes
}

// hasEnded reports whether a rejection came about when it was due.
func (w *windowDetector) hasEnded() bool {
	return w.paused && w.usedCount > (1-windowTolerance)*w.size && w.usedCount < (1+windowTolerance)*w.size
}
