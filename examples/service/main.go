// Service shows what the protective options do for a service whose backend has a problem.
// It starts the backends and the service on loopback, and takes about 15 seconds.
package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp"
)

const (
	pageTimeout, pageInterval, pageCount = 400 * time.Millisecond, 5 * time.Millisecond, 600
	serviceTime                          = 20 * time.Millisecond
)

func main() {
	for _, backend := range []struct {
		problem    string
		newHandler func() http.Handler
	}{
		{"1 request in 20 hangs", newHangingBackend},
		{"twice its capacity", newOverloadedBackend},
	} {
		unprotected := countServedPages(backend.newHandler())
		protected := countServedPages(backend.newHandler(),
			retryhttp.HedgeSlowRequests(true), retryhttp.LimitConcurrency(true), retryhttp.UseCircuitBreaker(true))
		fmt.Printf("%s: of %d pages, %d are served by default, and %d with the options\n", backend.problem, pageCount, unprotected, protected)
	}
}

// newService returns a handler that needs one call to backendURL for each page.
func newService(backendURL string, opts ...retryhttp.Option) http.Handler {
	client := retryhttp.Wrap(nil, opts...)
	return retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, cancel := context.WithTimeout(req.Context(), pageTimeout)
		defer cancel()
		if !fetchURL(ctx, client, backendURL) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
}

func countServedPages(backendHandler http.Handler, opts ...retryhttp.Option) int64 {
	backend := httptest.NewServer(backendHandler)
	defer backend.Close()
	service := httptest.NewServer(newService(backend.URL, opts...))
	defer service.Close()

	var servedCount atomic.Int64
	var pages sync.WaitGroup
	ticks := time.Tick(pageInterval)
	for range pageCount {
		<-ticks
		pages.Go(func() {
			if fetchURL(context.Background(), service.Client(), service.URL) {
				servedCount.Add(1)
			}
		})
	}
	pages.Wait()
	return servedCount.Load()
}

func fetchURL(ctx context.Context, client *http.Client, url string) (succeeded bool) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
