package httprate_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-chi/httprate"
	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

// api counts the requests that reach a limit on each API key.
type api struct {
	limited  http.Handler
	requests atomic.Int64
}

func newAPI(limit int, window, work time.Duration) *api {
	byKey := func(r *http.Request) (string, error) { return r.Header.Get("X-Api-Key"), nil }
	serve := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(work) })
	return &api{limited: httprate.LimitBy(limit, window, byKey)(serve)}
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.requests.Add(1)
	a.limited.ServeHTTP(w, r)
}

// RoundTrip serves a request with no socket, which lets a test use virtual time.
func (a *api) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(5 * time.Millisecond)
	recorder := httptest.NewRecorder()
	a.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

// runJob has each worker make one call after another, and counts the successes.
func runJob(client *http.Client, url, key string, calls, workers int64) int64 {
	var taken, succeeded atomic.Int64
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for taken.Add(1) <= calls {
				req, _ := http.NewRequest("GET", url, nil)
				req.Header.Set("X-Api-Key", key)
				if resp, err := client.Do(req); err == nil && resp.Body.Close() == nil && resp.StatusCode == 200 {
					succeeded.Add(1)
				}
			}
		})
	}
	pool.Wait()
	return succeeded.Load()
}

func TestAPacedJobFinishesOverLoopback(t *testing.T) {
	const calls = 400
	limiter := newAPI(100, time.Second, 5*time.Millisecond)
	server := httptest.NewServer(limiter)
	defer server.Close()

	startTime := time.Now()
	succeeded := runJob(retryhttp.Wrap(nil, retryhttp.Pace(true)), server.URL, "a", calls, 16)
	t.Logf("%d of %d in %.1f s, with %d requests", succeeded, calls, time.Since(startTime).Seconds(), limiter.requests.Load())
	assert.EqualValues(t, calls, succeeded)
	assert.Less(t, limiter.requests.Load(), int64(calls*5/4))
}

func TestPacedJobsUseMostOfEachKeysLimit(t *testing.T) {
	for _, c := range []struct {
		limit   int64
		window  time.Duration
		workers int64
	}{{100, 10 * time.Second, 64}, {600, time.Minute, 16}, {30, time.Minute, 8}, {50, time.Second, 32}} {
		synctest.Test(t, func(t *testing.T) {
			const windows, keys = 20, 2
			limiter, calls := newAPI(int(c.limit), c.window, 50*time.Millisecond), windows*c.limit
			client := &http.Client{Transport: retryhttp.New(limiter, retryhttp.Pace(true))}

			startTime := time.Now()
			var jobs sync.WaitGroup
			for _, key := range [keys]string{"a", "b"} {
				jobs.Go(func() { assert.Equal(t, calls, runJob(client, "http://api.test", key, calls, c.workers)) })
			}
			jobs.Wait()
			sends, took := float64(limiter.requests.Load())/float64(keys*calls), time.Since(startTime).Seconds()/(windows*c.window.Seconds())
			t.Logf("%d in %v: %.3f sends a call, time %.2f", c.limit, c.window, sends, took)
			assert.Less(t, sends, 1.04)
			assert.Less(t, took, 1.3)
		})
	}
}
