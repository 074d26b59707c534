package retryhttp_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/retryhttp/retryhttp"
)

// With no latencies known yet, the hedge is sent after a third of the timeout.
func ExampleHedgeSlowRequests() {
	server := startHangingServer()
	defer server.Close()

	client := retryhttp.Wrap(&http.Client{Timeout: 1500 * time.Millisecond}, retryhttp.HedgeSlowRequests(true))
	printResult(client.Get(server.URL))
	// Output: attempt 1: 200 "done"
}

// A healthy host is not limited. At an overloaded one, an excess call fails unsent.
func ExampleLimitConcurrency() {
	server := startFlakyServer()
	defer server.Close()

	client := retryhttp.Wrap(&http.Client{Timeout: 5 * time.Second}, retryhttp.LimitConcurrency(true))
	resp, err := client.Get(server.URL)
	if gaveUp, ok := errors.AsType[*retryhttp.Error](err); ok && gaveUp.Reason == retryhttp.ReasonOverloaded {
		fmt.Println("not sent; use a cached result")
		return
	}
	printResult(resp, err)
	// Output: attempt 1: 200 ""
}

// The first call is told to wait an hour, so the second is not sent.
func ExampleUseCircuitBreaker() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		http.Error(w, "maintenance", http.StatusServiceUnavailable)
	}))
	defer server.Close()

	client := retryhttp.Wrap(nil, retryhttp.UseCircuitBreaker(true))
	printResult(client.Get(server.URL))
	_, err := client.Get(server.URL)
	if gaveUp, ok := errors.AsType[*retryhttp.Error](err); ok {
		fmt.Println(gaveUp.Reason, "after", gaveUp.Attempts, "attempts")
	}
	// Output:
	// attempt 1: 503 "maintenance"
	// circuit_open after 0 attempts
}

// The service has already retried its backend, so its own client does not retry the 502.
func ExampleWrapHandler() {
	backend := startFlakyServer(503, 503)
	defer backend.Close()
	client := retryhttp.Wrap(nil, retryhttp.MaxAttempts(2))

	service := httptest.NewServer(retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, backend.URL, nil)
		printResult(client.Do(req))
		http.Error(w, "backend failed", http.StatusBadGateway)
	})))
	defer service.Close()

	printResult(client.Get(service.URL))
	// Output:
	// attempt 2: 503 "locked"
	// attempt 1: 502 "backend failed"
}
