package otelretry_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

// sumBy adds up a metric by one attribute, and leaves out the zeros.
func (tel *telemetry) sumBy(t *testing.T, name string, key attribute.Key) map[string]float64 {
	sums := map[string]float64{}
	for _, p := range tel.collectMetrics(t)[name] {
		if p.value != 0 {
			sums[p.labels[key]] += p.value
		}
	}
	return sums
}

func newRespondingBase(respond func(*http.Request) (int, http.Header)) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		status, header := respond(req)
		return &http.Response{StatusCode: status, Header: header}, nil
	}
}

// start begins calls that go on until they end or cancelCalls is called.
func (tel *telemetry) start(client *http.Client, urls ...string) (cancelCalls func()) {
	var cancel context.CancelFunc
	var calls sync.WaitGroup
	tel.ctx, cancel = context.WithCancel(tel.ctx)
	for _, url := range urls {
		calls.Go(func() { _, _ = tel.fetch(client, "GET", url) })
	}
	return func() { cancel(); calls.Wait() }
}

func TestMetrics_Waiting_HasReasonAndHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		base := newRespondingBase(func(req *http.Request) (int, http.Header) {
			if req.URL.Hostname() == "limited.invalid" {
				return 429, http.Header{"Retry-After": {"30"}}
			}
			return 503, nil
		})
		client := &http.Client{Transport: retryhttp.New(base, tel.observe, retryhttp.Backoff(backoff.Constant(time.Second)))}

		cancelCalls := tel.start(client, "http://limited.invalid:8080", "http://limited.invalid:8080", "http://down.invalid")
		synctest.Wait()

		assert.Equal(t, map[string]float64{"hint": 2, "backoff": 1}, tel.sumBy(t, waiting, "retryhttp.reason"))
		assert.Equal(t, map[string]float64{"limited.invalid": 2, "down.invalid": 1}, tel.sumBy(t, waiting, "server.address"))
		cancelCalls()
		assert.Empty(t, tel.sumBy(t, waiting, "retryhttp.reason"))
	})
}

func TestMetrics_Failover_NamesTheAttemptsHost(t *testing.T) {
	tel := newTelemetry(t)
	base := newRespondingBase(func(req *http.Request) (int, http.Header) {
		if req.URL.Host == "a.invalid" {
			return 503, nil
		}
		return 200, nil
	})
	client := &http.Client{Transport: retryhttp.New(base, tel.observe, shortBackoff, retryhttp.Failover("http://a.invalid", "http://b.invalid"))}

	require.Equal(t, 200, tel.get(t, client, "http://a.invalid"))

	assert.Equal(t, map[string]float64{"a.invalid": 1}, tel.sumBy(t, retries, "server.address"))
	assert.Equal(t, map[string]float64{"b.invalid": 1}, tel.sumBy(t, saved, "server.address"))
}

func TestMetrics_DeadlineButNotCancellation_IsAGiveUp(t *testing.T) {
	hanging := baseFunc(func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	})
	failing := newRespondingBase(func(*http.Request) (int, http.Header) { return 503, nil })
	for name, c := range map[string]struct {
		base      http.RoundTripper
		timeout   time.Duration
		errorType string // of the give-up, if there is one
	}{
		"canceled in an attempt":     {hanging, 0, ""},
		"canceled in a wait":         {failing, 0, ""},
		"canceled before a deadline": {hanging, time.Hour, ""},
		"out of time":                {hanging, time.Second, "timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tel := newTelemetry(t)
				transport := retryhttp.New(c.base, tel.observe, retryhttp.Backoff(backoff.Constant(time.Minute)))

				cancelCalls := tel.start(&http.Client{Transport: transport, Timeout: c.timeout}, "http://mock.invalid")
				advanceTime(2 * time.Second)
				cancelCalls()

				expected := map[string]float64{}
				if c.errorType != "" {
					expected[c.errorType] = 1
				}
				assert.Equal(t, expected, tel.sumBy(t, giveUps, "error.type"))
				events := tel.caller.Events()
				stop := toLabels(events[len(events)-1].Attributes)
				assert.Equal(t, "canceled", stop["retryhttp.reason"])
				assert.Equal(t, c.errorType, stop["error.type"])
			})
		})
	}
}

// advanceTime lets d of virtual time pass, and everything that is due by then happen.
func advanceTime(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestMetrics_Outage_CountsOnlyRetriesThatAreSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callCount = 300
		tel := newTelemetry(t)
		var sendCount atomic.Int64
		base := newRespondingBase(func(*http.Request) (int, http.Header) {
			sendCount.Add(1)
			time.Sleep(10 * time.Millisecond)
			return 503, nil
		})
		defer tel.start(&http.Client{Transport: retryhttp.New(base, tel.observe)}, slices.Repeat([]string{"http://mock.invalid"}, callCount)...)()
		advanceTime(time.Hour)

		assert.Less(t, sendCount.Load(), int64(callCount+50))
		assert.Equal(t, map[string]float64{"retry": float64(sendCount.Load() - callCount)}, tel.sumBy(t, retries, "retryhttp.kind"))
	})
}

func TestMetrics_RejectedCall_IsAGiveUpWithItsReason(t *testing.T) {
	for reason, c := range map[string]struct {
		option retryhttp.Option
		base   baseFunc
	}{
		"circuit_open": {retryhttp.UseCircuitBreaker(true), newRespondingBase(func(*http.Request) (int, http.Header) { return 500, nil })},
		"overloaded": {retryhttp.LimitConcurrency(true), func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			tel := newTelemetry(t)
			client := &http.Client{Transport: retryhttp.New(c.base, tel.observe, c.option), Timeout: 10 * time.Second}
			defer tel.start(client, slices.Repeat([]string{"http://mock.invalid"}, 20)...)()
			advanceTime(11 * time.Second)
			defer tel.start(client, slices.Repeat([]string{"http://mock.invalid"}, 20)...)()
			advanceTime(time.Minute)
			assert.GreaterOrEqual(t, tel.sumBy(t, giveUps, "retryhttp.reason")[reason], 19.0, reason)
		})
	}
}
