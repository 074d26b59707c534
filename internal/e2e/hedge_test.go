package e2e_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var hedged = retryhttp.HedgeAfter(20 * ms)

func TestHedge_FirstGoodResponse_Wins(t *testing.T) {
	first, second := testutil.RespondWithText(200, "first"), testutil.RespondWithText(200, "second")
	for name, c := range map[string]struct {
		steps    []testutil.RoundTripFunc
		body     string
		duration time.Duration
	}{
		"a quick one needs no hedge":        {[]testutil.RoundTripFunc{testutil.DelayStep(10*ms, first)}, "first", 10 * ms},
		"the hedge":                         {[]testutil.RoundTripFunc{testutil.DelayStep(time.Second, first), testutil.DelayStep(10*ms, second)}, "second", 30 * ms},
		"the original":                      {[]testutil.RoundTripFunc{testutil.DelayStep(25*ms, first), testutil.DelayStep(10*ms, second)}, "first", 25 * ms},
		"not the hedge's quick 503":         {[]testutil.RoundTripFunc{testutil.DelayStep(time.Second, first), testutil.RespondWithStatus(503)}, "first", time.Second},
		"not the hedge's quick 501":         {[]testutil.RoundTripFunc{testutil.DelayStep(time.Second, first), testutil.RespondWithStatus(501)}, "first", time.Second},
		"not the original's quick error":    {[]testutil.RoundTripFunc{testutil.DelayStep(25*ms, testutil.FailWith(io.EOF)), testutil.DelayStep(time.Second, second)}, "second", 1020 * ms},
		"a 404 is a good response":          {[]testutil.RoundTripFunc{testutil.DelayStep(time.Second, first), testutil.RespondWithText(404, "gone")}, "gone", 20 * ms},
		"of two failures, a response":       {[]testutil.RoundTripFunc{testutil.DelayStep(50*ms, testutil.RespondWithText(503, "busy")), testutil.FailWith(io.EOF)}, "busy", 50 * ms},
		"of two failures, the longer delay": {[]testutil.RoundTripFunc{testutil.DelayStep(50*ms, testutil.RespondWithText(429, "wait", "Retry-After", "9")), testutil.RespondWithStatus(503)}, "wait", 50 * ms},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base, events := testutil.NewScript(c.steps...), new(testutil.EventRecorder)
			actual := testutil.SendRequest(retryhttp.New(base, hedged, retryhttp.MaxAttempts(1), events.AsOption()), testutil.NewGet(t, testutil.MockURL))
			assert.Equal(t, c.body, actual.Text)
			assert.Equal(t, c.duration, time.Since(base.StartTime))
			assert.Equal(t, len(c.steps), base.CountSends())
			assert.Equal(t, len(c.steps) == 2, strings.HasPrefix(strings.Join(events.ListSteps(), " "), "hedge:slow"))
			synctest.Wait()
			for _, req := range base.Requests {
				assert.Error(t, req.Context().Err(), "every copy is released")
			}
		})
	}
}

func TestHedge_LateLoser_IsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := testutil.NewReadOnceBody("late")
		base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			return testutil.RespondWithBody(200, late)(req)
		}, testutil.RespondWithStatus(200))
		assert.Equal(t, "body", testutil.SendRequest(retryhttp.New(base, hedged), testutil.NewGet(t, testutil.MockURL)).Text)
		assert.Equal(t, 20*ms, time.Since(base.StartTime))
		time.Sleep(time.Minute)
		assert.EqualValues(t, 1, late.CloseCount.Load())
	})
}

func TestHedge_WinnerBody_StaysReadable(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, p testutil.Protocol) {
		s := p.StartMemoryServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			query, _ := io.ReadAll(r.Body)
			if n == 1 {
				<-r.Context().Done()
				return
			}
			testutil.FlushResponse(w)
			time.Sleep(time.Second)
			_, _ = w.Write(query)
		})
		actual := testutil.SendRequest(retryhttp.New(s.Base, hedged), testutil.NewRequest(t.Context(), "QUERY", testutil.MockURL, strings.NewReader("select")))
		assert.Equal(t, "select", actual.Text)
		assert.NoError(t, actual.ReadErr)
	})
}

func TestHedge_OnlyReplayableReads_AreHedged(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		body   io.Reader
		opt    retryhttp.Option
		sends  int
	}{
		"HEAD":               {"HEAD", nil, nil, 2},
		"an idempotent POST": {"POST", strings.NewReader("x"), retryhttp.Idempotent(true), 2},
		"a POST with a key":  {"POST", nil, nil, 1},
		"PUT":                {"PUT", nil, nil, 1},
		"a GET that writes":  {"GET", nil, retryhttp.Idempotent(false), 1},
		"a read-once body":   {"POST", testutil.NewReadOnceBody("x"), retryhttp.Idempotent(true), 1},
		"turned off again":   {"GET", nil, retryhttp.HedgeAfter(0), 1},
		"nothing learnt yet": {"GET", nil, retryhttp.HedgeAtQuantile(0.5), 1},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.DelayStep(time.Second, testutil.RespondWithStatus(200)))
			actual := testutil.SendRequest(retryhttp.New(base, hedged, c.opt), testutil.NewRequest(t.Context(), c.method, testutil.MockURL, c.body, "Idempotency-Key", "k"))
			assert.Equal(t, 200, actual.Code)
			assert.Equal(t, c.sends, base.CountSends())
		})
	}
}

func TestHedgeAfter_FailingHost_IsNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503), testutil.DelayStep(100*ms, testutil.RespondWithStatus(200)))
		transport := retryhttp.New(base, hedged, retryhttp.Budget(false))
		for range 5 {
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		}
		require.Equal(t, 1+5, base.CountSends())
		for range 5 {
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		}
		assert.Greater(t, base.CountSends(), 1+10, "hedging returns with its health")
	})
}

func TestHedge_Deadline_EndsAllCopies(t *testing.T) {
	for _, wait := range []time.Duration{10 * ms, 50 * ms} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			defer cancel()
			base := testutil.NewScript(testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)))
			assert.ErrorIs(t, testutil.SendRequest(retryhttp.New(base, hedged), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil)).Err, context.DeadlineExceeded)
			assert.Equal(t, wait, time.Since(base.StartTime))
			assert.Equal(t, wait > 20*ms, base.CountSends() == 2)
		})
	}
}

func TestHedge_PanicOrExit_ReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := func(hedge func()) {
			base := testutil.NewScript(testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)), func(*http.Request) (*http.Response, error) { hedge(); return nil, io.EOF })
			testutil.SendRequest(retryhttp.New(base, hedged), testutil.NewGet(t, testutil.MockURL))
		}
		assert.PanicsWithValue(t, "boom", func() { call(func() { panic("boom") }) })

		returned := make(chan bool)
		go func() {
			defer close(returned)
			call(runtime.Goexit)
			returned <- true
		}()
		assert.False(t, <-returned)
	})
}

func TestHedgeAtQuantile_LatencyChanges_DelayFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sends atomic.Int64
		events := new(testutil.EventRecorder)
		var usual time.Duration
		transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			latency := usual
			if sends.Add(1)%50 == 0 {
				latency = time.Minute
			}
			return testutil.DelayStep(latency, testutil.RespondWithStatus(200))(req)
		}), retryhttp.HedgeAtQuantile(0.9), events.AsOption())
		for _, usual = range []time.Duration{10 * ms, 200 * ms, 2 * ms} {
			for range 3000 {
				testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
				synctest.Wait()
			}
			assert.InEpsilon(t, usual, events.Events[len(events.Events)-1].Delay, 0.11)
		}
	})
}

func TestHedge_OneConnection_IsFreedForTheHedge(t *testing.T) {
	hedged := make(chan struct{})
	s := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			<-hedged
			http.Error(w, "busy", http.StatusServiceUnavailable)
		}
	})
	s.Base.MaxConnsPerHost = 1
	ctx, cancel := context.WithTimeout(t.Context(), testutil.HangTimeout)
	defer cancel()
	transport := retryhttp.New(s.Base, retryhttp.HedgeAfter(20*ms), retryhttp.Observe(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventHedge {
			close(hedged)
		}
	}))

	assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", s.URL, nil)).Code)
}

func TestHedge_CallerChangesRequest_LoserIsUnaffected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := make(chan string)
		late := func(req *http.Request) (*http.Response, error) {
			time.Sleep(100 * ms)
			seen <- req.Header.Get("Page")
			return testutil.RespondWithStatus(200)(req)
		}
		req := testutil.NewGet(t, testutil.MockURL, "Page", "1")
		testutil.SendRequest(retryhttp.New(testutil.NewScript(late, testutil.RespondWithStatus(200)), retryhttp.HedgeAfter(10*ms)), req)
		req.Header.Set("Page", "2")
		assert.Equal(t, "1", <-seen)
	})
}

func TestHedge_PermanentFailureOfEitherCopy_ForbidsRetry(t *testing.T) {
	permanent, passing := testutil.FailWith(retryhttp.Permanent(io.ErrClosedPipe)), testutil.RespondWithStatus(503)
	for name, copies := range map[string][2]testutil.RoundTripFunc{"first": {permanent, passing}, "second": {passing, permanent}} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.DelayStep(20*ms, copies[0]), testutil.DelayStep(50*ms, copies[1]), testutil.RespondWithStatus(200))
			assert.ErrorIs(t, testutil.SendRequest(retryhttp.New(base, retryhttp.HedgeAfter(10*ms)), testutil.NewGet(t, testutil.MockURL)).Err, io.ErrClosedPipe)
		})
	}
}

func TestHedge_HedgeHangs_OriginalFailureIsReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startTime := time.Now()
		base := testutil.NewScript(testutil.DelayStep(100*ms, testutil.RespondWithStatus(501)), testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)))
		actual := testutil.SendRequest(retryhttp.New(base, retryhttp.HedgeAfter(10*ms), retryhttp.MaxElapsed(time.Second)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 501, actual.Code)
		assert.Equal(t, "body", actual.Text)
		assert.Equal(t, 600*ms, time.Since(startTime))
	})
}

func TestHedge_WaitForHedge_CountsTowardsMaxElapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(200*ms, testutil.RespondWithStatus(503)), testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)), testutil.RespondWithStatus(503))
		testutil.SendRequest(retryhttp.New(base, retryhttp.HedgeAfter(100*ms), retryhttp.MaxElapsed(10*time.Second), testutil.UseConstantBackoff(3*time.Second)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, []time.Duration{0, 100 * ms, 8200 * ms}, base.SendTimes)
	})
}

func TestHedge_GetBodyRewindsOneReader_CopiesSendTheWholeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := strings.NewReader("query")
		req := testutil.NewRequest(t.Context(), "QUERY", testutil.MockURL, shared)
		req.GetBody = func() (io.ReadCloser, error) {
			_, err := shared.Seek(0, io.SeekStart)
			return io.NopCloser(shared), err
		}
		base := testutil.NewScript(testutil.DelayStep(time.Second, testutil.EchoRequestBody(200)))
		assert.Equal(t, "query", testutil.SendRequest(retryhttp.New(base, retryhttp.HedgeAfter(10*ms)), req).Text)
		assert.Equal(t, 2, base.CountSends())
	})
}

func TestHedge_CallerReusesBuffer_LoserSendsOriginalBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		buffer, late := []byte("query"), make(chan string)
		base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			late <- testutil.CollectResult(testutil.EchoRequestBody(200)(req)).Text
			return nil, io.EOF
		}, testutil.EchoRequestBody(200))
		testutil.SendRequest(retryhttp.New(base, retryhttp.HedgeAfter(10*ms)), testutil.NewRequest(t.Context(), "QUERY", testutil.MockURL, bytes.NewReader(buffer)))
		copy(buffer, "other")
		assert.Equal(t, "query", <-late)
	})
}

func TestHedge_LongFinalResponse_IsNeitherTruncatedNorDelayed(t *testing.T) {
	page := testutil.GenerateRandomBytes(1, 2<<20)
	for _, status := range []int{409, 503} {
		testutil.RunVirtual(t, http.StatusText(status), func(t *testing.T) {
			base := testutil.NewScript(testutil.DelayStep(30*ms, testutil.RespondWithBody(status, testutil.NewReadOnceBody(page), "Retry-After", "3600")), testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)))
			actual := testutil.SendRequest(retryhttp.New(base, retryhttp.HedgeAfter(20*ms)), testutil.NewGet(t, testutil.MockURL))
			assert.Equal(t, 2, base.CountSends())
			assert.Equal(t, 30*ms, time.Since(base.StartTime))
			assert.True(t, actual.Text == page, "got %d bytes, and %v", len(actual.Text), actual.ReadErr)
		})
	}
}
