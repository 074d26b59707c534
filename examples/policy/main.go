// Policy sends three requests through one client, each under its own policy,
// to a server that always responds with 502.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/retryhttp/retryhttp"
)

var client = retryhttp.Wrap(nil, retryhttp.MaxAttempts(3))

func main() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	ctx := context.Background()

	sendRequest(ctx, http.MethodGet, server.URL+"/report")

	// A health check must report a failure with no retries.
	sendRequest(retryhttp.WithPolicy(ctx, retryhttp.MaxAttempts(1)), http.MethodGet, server.URL+"/health")

	// This POST only reads. The client's limit of three attempts still holds.
	sendRequest(retryhttp.WithPolicy(ctx, retryhttp.Idempotent(true)), http.MethodPost, server.URL+"/search")
}

func sendRequest(ctx context.Context, method, url string) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Printf("%s %s: %d on attempt %d\n", method, req.URL.Path, resp.StatusCode, retryhttp.AttemptNumber(resp.Request.Context()))
}
