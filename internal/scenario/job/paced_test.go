package job_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

func newPacedTransport(base http.RoundTripper) http.RoundTripper {
	return retryhttp.New(base, retryhttp.Pace(true))
}

func computeMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// assertTargets holds every run to 100%, and the median run to the targets, because
// jitter and the order of goroutines differ from run to run. Three runs usually settle
// it; if they miss, the median of nine does. With -short there is one run, which only
// has to finish.
func assertTargets(t *testing.T, rows []job.Row) {
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			var sends, times []float64
			for row.Seed = range uint64(9) {
				actual := row.Run(t, newPacedTransport)
				assert.Equal(t, 100.0, actual.Success())
				if testing.Short() {
					return
				}
				sends, times = append(sends, actual.SendsPerCall()), append(times, actual.Time())
				if len(sends) == 3 && computeMedian(sends) <= row.MaxSends && computeMedian(times) <= row.MaxTime {
					break
				}
			}
			t.Logf("%.3f sends a call, time %.3f", computeMedian(sends), computeMedian(times))
			assert.LessOrEqual(t, computeMedian(sends), row.MaxSends)
			assert.LessOrEqual(t, computeMedian(times), row.MaxTime)
		})
	}
}

func TestPace_Table_MeetsEveryTarget(t *testing.T) { assertTargets(t, job.Table()) }

func TestPace_BeyondTheTable_MeetsTargets(t *testing.T) {
	if testing.Short() {
		t.Skip("-short runs only the table")
	}
	row := func(name string, workers int, latency time.Duration, s job.Server, sends, duration float64) job.Row {
		s.RoundTrip, s.Work = min(latency/5, 50*ms), latency
		return job.Row{Name: name, Job: job.Job{Calls: 3000, Workers: workers, Server: s}, MaxSends: sends, MaxTime: duration}
	}
	hidden := row("prompts whose size only the server knows", 32, time.Second,
		job.Server{Requests: job.PerMinute(5000), Tokens: job.PerMinute(200_000), Headers: job.OpenAI}, 1.04, 1.1)
	hidden.Tokens, hidden.HideSize = job.Mixed(100, 20_000), true
	rises := func(before, after job.Limit) job.Limit { return job.Changing(before, time.Minute, after) }

	assertTargets(t, []job.Row{
		hidden,
		{Name: "rejections that are charged, and slow", MaxSends: 1.06, MaxTime: 1.45, Job: job.Job{Calls: 5000, Workers: 64,
			Server: job.Server{Requests: job.Bucket(50, 50), ChargeRejections: true, RoundTrip: 100 * ms, Steady: true}}},
		row("1,000 an hour", 200, 300*ms, job.Server{Requests: job.Window(1000, time.Hour), Headers: job.GitHub}, 1.02, 1.05),
		row("5 a second, by the headers", 8, 50*ms, job.Server{Requests: job.Window(5, time.Second), Headers: job.IETF}, 1.02, 1.1),
		row("a window, slow calls", 100, 3*time.Second, job.Server{Requests: job.ClockWindow(200, 30*time.Second), Headers: job.IETF}, 1.04, 1.05),
		row("a sliding window", 16, 50*ms, job.Server{Requests: job.Sliding(200, 20*time.Second), Headers: job.GitHub}, 1.02, 1.2),
		row("a bucket behind X-RateLimit-*", 32, 50*ms, job.Server{Requests: job.PerMinute(300), Headers: job.GitHub}, 1.02, 1.05),
		row("Shopify's bucket", 16, 200*ms, job.Server{Requests: job.Bucket(2, 40), Headers: job.Shopify, RetryAfter: true}, 1.03, 1.1),
		row("600 a minute, Retry-After only", 24, 30*ms, job.Server{Requests: job.ClockWindow(600, time.Minute), RetryAfter: true}, 1.06, 1.1),
		row("a window, no header", 24, 30*ms, job.Server{Requests: job.Window(100, 10*time.Second)}, 1.15, 1.3),
		row("one call in 2 s", 8, 100*ms, job.Server{Requests: job.Bucket(0.5, 2), RetryAfter: true}, 1.03, 1.1),
		row("a small bucket, one worker", 1, 5*ms, job.Server{Requests: job.Bucket(20, 5)}, 1.03, 1.1),
		row("a large bucket", 32, 20*ms, job.Server{Requests: job.Bucket(20, 400)}, 1.04, 1.1),
		row("a bucket, slow calls", 100, 2*time.Second, job.Server{Requests: job.Bucket(10, 20), Steady: true}, 1.05, 1.1),
		row("a bucket that rejects with 503", 32, 50*ms, job.Server{Requests: job.Bucket(20, 10), Status: 503}, 1.1, 1.1),
		row("3 at a time", 32, time.Second, job.Server{MaxConcurrency: 3, RetryAfter: true}, 1.1, 1.25),
		row("40 at a time", 100, 500*ms, job.Server{MaxConcurrency: 40}, 1.1, 1.25),
		row("a bucket that rises", 32, 50*ms, job.Server{Requests: rises(job.Bucket(10, 10), job.Bucket(40, 40))}, 1.05, 1.25),
		row("a bucket that falls", 32, 50*ms, job.Server{Requests: rises(job.Bucket(30, 30), job.Bucket(10, 10))}, 1.08, 1.2),
		row("a window that rises", 32, 50*ms, job.Server{
			Requests: rises(job.ClockWindow(100, 10*time.Second), job.ClockWindow(300, 10*time.Second)), Headers: job.IETF}, 1.02, 1.05),
	})
}

func TestPace_FiveThousandCallsAtOnce_AllFinish(t *testing.T) {
	rows := job.Table()
	for _, row := range []job.Row{rows[0], rows[4], rows[6], rows[9], rows[12]} {
		if testing.Short() && row.Server.MaxConcurrency == 0 {
			continue
		}
		t.Run(row.Name, func(t *testing.T) {
			row.Calls, row.Workers = 5000, 5000
			actual := row.Run(t, newPacedTransport)
			t.Logf("%.3f sends a call, time %.3f", actual.SendsPerCall(), actual.Time())
			assert.Equal(t, 100.0, actual.Success())
			assert.Less(t, actual.SendsPerCall(), 2.2, "all are sent once before any response shows the limit")
		})
	}
}

func TestPace_LargePrompts_WaitNoLongerThanSmallOnes(t *testing.T) {
	for _, hide := range []bool{false, true} {
		t.Run(fmt.Sprint("size hidden: ", hide), func(t *testing.T) {
			server := job.Server{Requests: job.PerMinute(5000), Tokens: job.PerMinute(100_000), Headers: job.OpenAI, RoundTrip: 50 * ms, Work: time.Second}
			actual := job.Job{Calls: 1500, Workers: 32, Server: server, Tokens: job.Mixed(50, 40_000), HideSize: hide}.Run(t, newPacedTransport)
			meanWait := func(low, high int) float64 {
				var sum, count float64
				for _, call := range actual.Calls {
					if call.Tokens >= low && call.Tokens < high {
						sum, count = sum+(call.End-call.Start).Seconds(), count+1
					}
				}
				return sum / count
			}
			assert.Equal(t, 100.0, actual.Success())
			assert.Less(t, meanWait(20_000, 40_000), 1.5*meanWait(0, 500))
		})
	}
}
