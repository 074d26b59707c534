package retryhttp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

// The 503 is still retried.
func ExampleRetryOnStatus() {
	server := startFlakyServer(404, 503)
	defer server.Close()

	printResult(retryhttp.Wrap(nil, retryhttp.RetryOnStatus(http.StatusNotFound)).Get(server.URL))
	// Output: attempt 3: 200 ""
}

func ExamplePrepareRetry() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer new" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()

	refreshToken := func(next *http.Request, _ retryhttp.Attempt) error {
		next.Header.Set("Authorization", "Bearer new")
		return nil
	}
	client := retryhttp.Wrap(nil, retryhttp.RetryOnStatus(http.StatusUnauthorized), retryhttp.PrepareRetry(refreshToken))
	printResult(client.Get(server.URL))
	// Output: attempt 2: 200 ""
}

// The first stream starts with an error event, later than Peek would wait.
func ExampleAttempt_PeekWithTimeout() {
	var requestCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requestCount.Add(1) > 1 {
			fmt.Fprint(w, "event: message\n\n")
			return
		}
		_ = http.NewResponseController(w).Flush()
		time.Sleep(600 * time.Millisecond)
		fmt.Fprint(w, "event: error\n\n")
	}))
	defer server.Close()

	const errorEvent = "event: error"
	client := retryhttp.Wrap(nil, retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return retryhttp.Transient(a) || string(a.PeekWithTimeout(len(errorEvent), time.Minute)) == errorEvent
	}))
	printResult(client.Get(server.URL))
	// Output: attempt 2: 200 "event: message"
}

func ExampleResumeWithoutValidator() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "a static file with no ETag")
	}))
	defer server.Close()

	for _, isStatic := range []bool{false, true} {
		base := retryhttptest.InjectFaults(nil, retryhttptest.CutBody(8))
		client := &http.Client{Transport: retryhttp.New(base, retryhttp.ResumeWithoutValidator(isStatic))}
		printResult(client.Get(server.URL))
	}
	// Output:
	// attempt 1: 200 "a static"
	// attempt 1: 200 "a static file with no ETag"
}

func ExampleTransport_ReadStats() {
	server := startFlakyServer(503, 503)
	defer server.Close()

	transport := retryhttp.New(nil)
	client := &http.Client{Transport: transport}
	printResult(client.Get(server.URL))

	stats := transport.ReadStats()
	fmt.Println("retries:", stats.RetryCount, "recovered:", stats.RecoveredCount, "gave up:", stats.GiveUpCount)
	for _, host := range stats.Hosts {
		fmt.Println("healthy:", host.Healthy, "waiting:", host.WaitingCount)
	}
	// Output:
	// attempt 3: 200 ""
	// retries: 2 recovered: 1 gave up: 0
	// healthy: true waiting: 0
}
