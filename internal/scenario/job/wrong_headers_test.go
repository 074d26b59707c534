package job_test

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

func writeQuota(header http.Header, limit, remaining int, reset int64) {
	header.Set("X-Ratelimit-Limit", strconv.Itoa(limit))
	header.Set("X-Ratelimit-Remaining", strconv.Itoa(remaining))
	header.Set("X-Ratelimit-Reset", strconv.FormatInt(reset, 10))
}

func roundUpSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// reportOtherLimit reports a quota that every request counts against, but that is not enforced.
func reportOtherLimit(limit job.Limit) job.Dialect {
	var other job.Quota
	return func(header http.Header, now time.Time, _, _ job.State) {
		if other == nil {
			other = limit()
		}
		other.Charge(now, 1)
		state := other.State(now)
		writeQuota(header, state.Limit, state.Remaining, roundUpSeconds(state.Reset))
	}
}

func reportSkewedClock(skew time.Duration) job.Dialect {
	return func(header http.Header, now time.Time, s, _ job.State) {
		writeQuota(header, s.Limit, s.Remaining, now.Add(s.Reset+skew).Unix()+1)
	}
}

// wrongDialects return a new dialect for each run, as some have state.
var wrongDialects = map[string]func() job.Dialect{
	"milliseconds": func() job.Dialect {
		return func(h http.Header, _ time.Time, s, _ job.State) {
			writeQuota(h, s.Limit, s.Remaining, s.Reset.Milliseconds())
		}
	},
	"minutes": func() job.Dialect {
		return func(h http.Header, _ time.Time, s, _ job.State) {
			writeQuota(h, s.Limit, s.Remaining, roundUpSeconds(s.Reset/60))
		}
	},
	"Unix microseconds": func() job.Dialect {
		return func(h http.Header, now time.Time, s, _ job.State) {
			writeQuota(h, s.Limit, s.Remaining, now.Add(s.Reset).UnixMicro())
		}
	},
	"the length of the window": func() job.Dialect {
		return func(h http.Header, _ time.Time, s, _ job.State) {
			writeQuota(h, s.Limit, s.Remaining, roundUpSeconds(s.Window))
		}
	},
	"the end of the billing day": func() job.Dialect {
		return func(h http.Header, now time.Time, s, _ job.State) {
			writeQuota(h, s.Limit, s.Remaining, now.Truncate(24*time.Hour).Add(24*time.Hour).Unix())
		}
	},
	"nothing remaining, ever": func() job.Dialect {
		return func(h http.Header, _ time.Time, s, _ job.State) { writeQuota(h, s.Limit, 0, 3600) }
	},
	"a larger limit's figures":  func() job.Dialect { return reportOtherLimit(job.Window(100_000, time.Hour)) },
	"a smaller limit's figures": func() job.Dialect { return reportOtherLimit(job.Window(10, time.Minute)) },
	"a daily limit's figures":   func() job.Dialect { return reportOtherLimit(job.Window(100, 24*time.Hour)) },
	"a clock 20 s ahead":        func() job.Dialect { return reportSkewedClock(20 * time.Second) },
	"a clock 20 s behind":       func() job.Dialect { return reportSkewedClock(-20 * time.Second) },
	"a clock an hour ahead":     func() job.Dialect { return reportSkewedClock(time.Hour) },
}

// drawLimitedJob draws a job that its limit stretches to 4 to 8 minutes.
func drawLimitedJob(seed uint64) job.Job {
	random := rand.New(rand.NewPCG(seed, 4))
	rate, period := 1+random.IntN(4), time.Duration(2+random.IntN(58))*time.Second
	size := rate * int(period.Seconds())
	limits := []job.Limit{job.Window(size, period), job.ClockWindow(size, period), job.Bucket(float64(rate), float64(size)), job.Sliding(size, period)}
	return job.Job{
		Seed: seed, Calls: size + rate*(240+random.IntN(240)), Workers: 1 << random.IntN(7),
		Server: job.Server{Requests: limits[seed%uint64(len(limits))], RetryAfter: random.IntN(3) == 0, RoundTrip: 20 * ms, Work: 80 * ms},
	}
}

func TestPace_WrongHeaders_NeverLosesMoreOrTakesTwiceAsLong(t *testing.T) {
	t.Parallel()
	for name, newDialect := range wrongDialects {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
				drawn := drawLimitedJob(uint64(seed))
				drawn.Server.Headers = newDialect()
				paced := drawn.Run(t, newPacedTransport)
				drawn.Server.Headers = newDialect()
				unpaced := drawn.Run(t, newDefaultTransport)

				// A client that loses calls finishes early, so it is not compared below the least time.
				maxDuration := 2 * max(unpaced.Duration, paced.LeastDuration)
				assert.True(t, paced.Success() >= unpaced.Success() && paced.Duration <= maxDuration,
					"seed %d, %d workers, Retry-After %v: Pace %.1f%% in %.2f, default %.1f%% in %.2f",
					seed, drawn.Workers, drawn.Server.RetryAfter, paced.Success(), paced.Time(), unpaced.Success(), unpaced.Time())
			}
		})
	}
}
