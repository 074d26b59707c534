package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// startCalls starts n calls at once. Its wait function returns their results.
func startCalls(ctx context.Context, transport http.RoundTripper, url string, n int) (wait func() []testutil.Result) {
	results := make([]testutil.Result, n)
	var calls sync.WaitGroup
	for i := range results {
		calls.Go(func() { results[i] = testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", url, nil)) })
	}
	return func() []testutil.Result {
		calls.Wait()
		return results
	}
}

var delayed503 = testutil.DelayStep(10*ms, testutil.RespondWithStatus(503))

func TestBudget_FirstAttempt_IsNeverDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(delayed503)
		transport := retryhttp.New(base)
		defer startCalls(t.Context(), transport, testutil.MockURL, 200)()
		time.Sleep(1500 * ms)

		before := base.CountSends()
		defer startCalls(t.Context(), transport, testutil.MockURL, 50)()
		synctest.Wait()
		assert.Equal(t, before+50, base.CountSends())
	})
}

func TestBudget_LoneCall_FollowsItsPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(delayed503)
		transport := retryhttp.New(base)
		startCalls(t.Context(), transport, testutil.MockURL, 200)()

		ctx := retryhttp.WithPolicy(t.Context(), retryhttp.MaxAttempts(30), testutil.UseConstantBackoff(90*ms))
		for range 20 {
			before, startTime := base.CountSends(), time.Now()
			testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
			assert.Equal(t, 30, base.CountSends()-before)
			assert.Equal(t, 2910*ms, time.Since(startTime))
		}
	})
}

func TestBudget_OtherHost_IsUnaffected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == "api.test" || retryhttp.AttemptNumber(req.Context()) == 1 {
				return delayed503(req)
			}
			return testutil.RespondWithStatus(200)(req)
		}), testutil.UseConstantBackoff(90*ms))
		defer startCalls(t.Context(), transport, testutil.MockURL, 200)()
		time.Sleep(time.Second)

		startTime := time.Now()
		for _, actual := range startCalls(t.Context(), transport, "http://api.test:8080", 10)() {
			assert.Equal(t, 200, actual.Code)
		}
		assert.Equal(t, 100*ms, time.Since(startTime))
	})
}

func TestBudget_StoppedCall_GetsItsRealFailure(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	for name, c := range map[string]struct {
		failure testutil.RoundTripFunc
		check   func(*testing.T, testutil.Result)
	}{
		"a response": {testutil.RespondWithText(503, "down", "X-Request-Id", "7"), func(t *testing.T, actual testutil.Result) {
			assert.Equal(t, "down 7", actual.Text+" "+actual.Header.Get("X-Request-Id"))
			assert.NoError(t, actual.ReadErr)
		}},
		"a response too long to keep": {testutil.RespondWithText(503, long), func(t *testing.T, actual testutil.Result) {
			assert.Equal(t, actual.Text == long, actual.ReadErr == nil, "a cut body must not end cleanly")
			assert.Greater(t, len(actual.Text), 64<<10)
		}},
		"an error": {testutil.FailWith(io.ErrUnexpectedEOF), func(t *testing.T, actual testutil.Result) { assert.ErrorIs(t, actual.Err, io.ErrUnexpectedEOF) }},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			var log bytes.Buffer
			base, events := testutil.NewScript(testutil.DelayStep(10*ms, c.failure)), new(testutil.EventRecorder)
			for _, actual := range startCalls(t.Context(), retryhttp.New(base, events.AsOption(), testutil.LogTo(&log, slog.LevelDebug)), testutil.MockURL, 100)() {
				c.check(t, actual)
			}
			assert.Less(t, base.CountSends(), 140)
			assert.Less(t, time.Since(base.StartTime), 32*time.Second)
			assert.Subset(t, events.ListSteps(), []string{"queue:budget", "stop:budget"})
			assert.Regexp(t, `retryhttp: queue".* reason=budget.* delay=28`, log.String())
			assert.Regexp(t, `WARN msg="retryhttp: stop".* reason=budget`, log.String())
		})
	}
}

func TestBudget_Off_RetriesEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(delayed503)
		startCalls(retryhttp.WithPolicy(t.Context(), retryhttp.Budget(false)), retryhttp.New(base), testutil.MockURL, 100)()
		assert.Equal(t, 600, base.CountSends())
	})
}

func TestBudget_QueuedCall_LeavesOnTime(t *testing.T) {
	testutil.RunVirtual(t, "when canceled", func(t *testing.T) {
		startTime := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2500*ms, cancel)
		for _, actual := range startCalls(ctx, retryhttp.New(delayed503), testutil.MockURL, 100)() {
			assert.ErrorIs(t, actual.Err, context.Canceled)
		}
		assert.Equal(t, 2500*ms, time.Since(startTime))
	})
	testutil.RunVirtual(t, "by MaxElapsed", func(t *testing.T) {
		startTime := time.Now()
		startCalls(t.Context(), retryhttp.New(delayed503, retryhttp.MaxElapsed(2500*ms)), testutil.MockURL, 100)()
		assert.Equal(t, 2510*ms, time.Since(startTime))
	})
}

func TestBudget_HealthyBatch_LosesNoCall(t *testing.T) {
	for _, first := range []testutil.RoundTripFunc{testutil.RespondWithStatus(429, "Retry-After", "1"), testutil.RespondWithStatus(429), testutil.RespondWithStatus(503)} {
		for _, latency := range []time.Duration{0, 10 * ms, 5 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
					if retryhttp.AttemptNumber(req.Context()) == 1 {
						return testutil.DelayStep(10*ms, first)(req)
					}
					return testutil.DelayStep(latency, testutil.RespondWithStatus(200))(req)
				}))
				results := startCalls(t.Context(), transport, testutil.MockURL, 500)()
				assert.False(t, slices.ContainsFunc(results, func(actual testutil.Result) bool { return actual.Code != 200 }), latency)
			})
		}
	}
}

func TestBudget_PollingRule_IsNotLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(10*ms, testutil.RespondWithStatus(202)))
		pending := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return a.Response.StatusCode == 202 })
		startCalls(t.Context(), retryhttp.New(base, pending), testutil.MockURL, 100)()
		assert.Equal(t, 600, base.CountSends())
	})
}

func TestBudget_PanicsAndCancellations_LeakNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mode atomic.Pointer[testutil.RoundTripFunc]
		use := func(step testutil.RoundTripFunc) { mode.Store(&step) }
		transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) { return (*mode.Load())(req) }), testutil.UseConstantBackoff(90*ms))

		use(func(req *http.Request) (*http.Response, error) {
			if retryhttp.AttemptNumber(req.Context()) > 1 {
				panic("boom")
			}
			return delayed503(req)
		})
		var calls sync.WaitGroup
		for i := range 200 {
			calls.Go(func() {
				defer func() { _ = recover() }()
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(time.Duration(i)*50*ms, cancel).Stop()
				testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
			})
		}
		calls.Wait()
		time.Sleep(10 * time.Second)

		// A call still counted as open would keep the host's tokens spent.
		base := testutil.NewScript(delayed503)
		use(base.RoundTrip)
		defer startCalls(t.Context(), transport, testutil.MockURL, 50)()
		time.Sleep(500 * ms)
		assert.Equal(t, 50+10, base.CountSends())
	})
}

func TestHostState_MillionHosts_IsBounded(t *testing.T) {
	hosts := 1_000_000
	if testing.Short() {
		hosts = 20_000
	}
	for name, c := range map[string]struct {
		status, hosts int
		maxBytes      int64
	}{"healthy hosts": {200, hosts / 10, 64 << 10}, "failing hosts": {503, hosts, 4 << 20}} {
		t.Run(name, func(t *testing.T) {
			resp := &http.Response{StatusCode: c.status}
			transport := retryhttp.New(testutil.RoundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil }), retryhttp.MaxAttempts(1))
			req, before := testutil.NewGet(t, testutil.MockURL), testutil.MeasureHeap()
			for i := range c.hosts {
				req.URL.Host = fmt.Sprint("host", i, ".test")
				_, _ = transport.RoundTrip(req)
			}
			assert.Less(t, testutil.MeasureHeap()-before, c.maxBytes)
			transport.CloseIdleConnections() // keeps it alive until here
		})
	}
}

func TestBudget_FullQueue_RejectsRetries(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the largest loads")
	}
	synctest.Test(t, func(t *testing.T) {
		var stopped atomic.Int64
		transport := retryhttp.New(delayed503, retryhttp.Observe(func(e retryhttp.Event) {
			if e.Kind == retryhttp.EventStop {
				stopped.Add(1)
			}
		}))
		defer startCalls(t.Context(), transport, testutil.MockURL, 21_000)()
		time.Sleep(500 * ms)
		require.EqualValues(t, 1000, stopped.Load())
	})
}

func TestBudget_LongRetryAfterOfOneTenant_DoesNotStopProbes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startTime := time.Now()
		transport := retryhttp.New(testutil.DelayStep(10*ms, func(req *http.Request) (*http.Response, error) {
			switch at := time.Since(startTime); {
			case req.URL.Path == "/tenant" && at < time.Second:
				return testutil.RespondWithStatus(429, "Retry-After", "60")(req)
			case at > 70*time.Second && at < 75*time.Second:
				return testutil.RespondWithStatus(503)(req)
			}
			return testutil.RespondWithStatus(200)(req)
		}))
		var calls sync.WaitGroup
		for range 100 { // jitter ends some of these waits during the restart
			calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, "http://api.test/tenant")) })
		}
		time.Sleep(70 * time.Second)
		for range 200 {
			calls.Go(func() {
				assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
			})
		}
		calls.Wait()
	})
}

func TestBudget_LongRetryAfterOfOneTenant_DoesNotExtendQueueTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := retryhttp.New(testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "3600"), testutil.RespondWithStatus(503)))
		testutil.SendRequest(transport, testutil.NewGet(t, "http://api.test/tenant"))
		var calls sync.WaitGroup
		for i := range 1000 {
			time.Sleep(50 * ms)
			calls.Go(func() {
				startTime := time.Now()
				if testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)); i >= 10 && i < 500 {
					assert.Less(t, time.Since(startTime), 15*time.Second)
				}
			})
		}
		calls.Wait()
	})
}

func TestBudget_CallThatIsAlwaysRejected_EndsWhileOthersPass(t *testing.T) {
	for name, markRequest := range map[string]func(*http.Request){
		"by path":       func(req *http.Request) { req.URL.Path += "/dead" },
		"by credential": func(req *http.Request) { req.Header.Set("Authorization", "dead") },
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			transport := retryhttp.New(testutil.DelayStep(10*ms, func(req *http.Request) (*http.Response, error) {
				if strings.Contains(req.URL.Path+req.Header.Get("Authorization"), "dead") || retryhttp.AttemptNumber(req.Context()) == 1 {
					return testutil.RespondWithStatus(429, "Retry-After", "1")(req)
				}
				return testutil.RespondWithStatus(200)(req)
			}))
			ctx, stop := context.WithTimeout(t.Context(), time.Hour)
			var rest sync.WaitGroup
			for range 4 {
				rest.Go(func() {
					for ctx.Err() == nil {
						testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
					}
				})
			}
			startTime, dead := time.Now(), testutil.NewGet(t, testutil.MockURL)
			markRequest(dead)
			assert.Equal(t, 429, testutil.SendRequest(transport, dead).Code)
			assert.Less(t, time.Since(startTime), 3*time.Minute)
			stop()
			rest.Wait()
		})
	}
}
