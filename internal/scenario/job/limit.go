package job

import (
	"math"
	"time"
)

// A Limit starts a Quota with nothing used.
type Limit func() Quota

// A Quota is one way to count use. Calls to it are serialised.
type Quota interface {
	// Wait is how long it will be until cost fits. Zero means that it fits now.
	Wait(now time.Time, cost float64) time.Duration
	Charge(now time.Time, cost float64)
	State(now time.Time) State
}

// A State is what a server can tell of a Quota.
type State struct {
	Limit, Remaining int
	Window           time.Duration
	Reset            time.Duration // until all of the limit is back
}

type unlimited struct{}

func (unlimited) Wait(time.Time, float64) time.Duration { return 0 }
func (unlimited) Charge(time.Time, float64)             {}
func (unlimited) State(time.Time) State                 { return State{} }

// Window allows so much in each period. A period begins with the first request
// after the last period ended.
func Window(limit int, period time.Duration) Limit {
	return func() Quota { return &window{limit: float64(limit), period: period} }
}

// ClockWindow is a Window whose periods begin at round times on the clock.
func ClockWindow(limit int, period time.Duration) Limit {
	return func() Quota { return &window{limit: float64(limit), period: period, onClock: true} }
}

type window struct {
	limit, used float64
	period      time.Duration
	onClock     bool
	end         time.Time
}

func (w *window) advance(now time.Time) {
	if now.Before(w.end) {
		return
	}
	if w.onClock {
		now = now.Truncate(w.period)
	}
	w.used, w.end = 0, now.Add(w.period)
}

func (w *window) Wait(now time.Time, cost float64) time.Duration {
	w.advance(now)
	if w.used+cost <= w.limit {
		return 0
	}
	return w.end.Sub(now)
}

func (w *window) Charge(now time.Time, cost float64) {
	w.advance(now)
	w.used += cost
}

func (w *window) State(now time.Time) State {
	w.advance(now)
	return State{Limit: int(w.limit), Remaining: int(max(w.limit-w.used, 0)), Window: w.period, Reset: w.end.Sub(now)}
}

// Sliding is a ClockWindow in which the use of the last period fades evenly over
// this one, as in go-chi/httprate. It reports the end of the period as its reset.
func Sliding(limit int, period time.Duration) Limit {
	return func() Quota { return &sliding{window: window{limit: float64(limit), period: period, onClock: true}} }
}

type sliding struct {
	window
	previous float64
}

func (s *sliding) getRemaining(now time.Time) float64 {
	if !now.Before(s.end) {
		s.previous = s.used
		if now.Sub(s.end) >= s.period {
			s.previous = 0
		}
		s.advance(now)
	}
	return s.limit - s.used - s.previous*s.end.Sub(now).Seconds()/s.period.Seconds()
}

func (s *sliding) Wait(now time.Time, cost float64) time.Duration {
	const roundingError = 1e-6
	shortfall := cost - s.getRemaining(now) - roundingError
	if shortfall <= 0 {
		return 0
	}
	return time.Duration(math.Ceil(min(shortfall/s.previous*float64(s.period), float64(s.end.Sub(now)))))
}

func (s *sliding) Charge(now time.Time, cost float64) {
	s.getRemaining(now)
	s.used += cost
}

func (s *sliding) State(now time.Time) State {
	remaining := s.getRemaining(now)
	return State{Limit: int(s.limit), Remaining: int(max(remaining, 0)), Window: s.period, Reset: s.end.Sub(now)}
}

// Bucket holds up to size, and refills steadily at rate a second. Rejections that
// are charged can put it in debt, by as much as its size.
func Bucket(rate, size float64) Limit {
	return func() Quota { return &bucket{rate: rate, size: size, level: size, last: time.Now()} }
}

// PerMinute is the Bucket of OpenAI and Anthropic, which holds a minute's worth.
func PerMinute(limit float64) Limit { return Bucket(limit/60, limit) }

type bucket struct {
	rate, size, level float64
	last              time.Time
}

func (b *bucket) advance(now time.Time) {
	b.level, b.last = min(b.level+now.Sub(b.last).Seconds()*b.rate, b.size), now
}

func (b *bucket) computeRefillTime(amount float64) time.Duration {
	return time.Duration(math.Ceil(max(amount, 0) / b.rate * float64(time.Second)))
}

func (b *bucket) Wait(now time.Time, cost float64) time.Duration {
	const roundingError = 1e-6
	b.advance(now)
	return b.computeRefillTime(cost - b.level - roundingError)
}

func (b *bucket) Charge(now time.Time, cost float64) {
	b.advance(now)
	b.level = max(b.level-cost, -b.size)
}

func (b *bucket) State(now time.Time) State {
	b.advance(now)
	return State{Limit: int(b.size), Remaining: int(max(b.level, 0)), Window: b.computeRefillTime(b.size), Reset: b.computeRefillTime(b.size - b.level)}
}

// Changing follows one limit for a while, and another from then on.
func Changing(before Limit, period time.Duration, after Limit) Limit {
	return func() Quota { return &changing{before(), after(), time.Now().Add(period)} }
}

type changing struct {
	before, after Quota
	change        time.Time
}

func (c *changing) selectQuota(now time.Time) Quota {
	if now.Before(c.change) {
		return c.before
	}
	return c.after
}

func (c *changing) Wait(now time.Time, cost float64) time.Duration {
	return c.selectQuota(now).Wait(now, cost)
}
func (c *changing) Charge(now time.Time, cost float64) { c.selectQuota(now).Charge(now, cost) }
func (c *changing) State(now time.Time) State          { return c.selectQuota(now).State(now) }
