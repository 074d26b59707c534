// Quickstart starts a flaky server on loopback and shows each attempt, wait and
// outcome of a GET and of two POSTs.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp"
)

func main() {
	server := httptest.NewServer(newFlakyHandler(map[string][]int{
		"/report":  {503, dropConnection},
		"/orders":  {429, 502},
		"/payment": {502},
	}))
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(nil, retryhttp.Observe(printEvent))}

	fmt.Println("GET /report: safe to repeat after any transient failure")
	sendRequest(client, http.MethodGet, server.URL+"/report", "", "")

	fmt.Println("\nPOST /orders with an Idempotency-Key: safe to repeat, and the body is replayed")
	sendRequest(client, http.MethodPost, server.URL+"/orders", "two coffees", "order-7")

	fmt.Println("\nPOST /payment with no key: after a 502 it may have been applied")
	sendRequest(client, http.MethodPost, server.URL+"/payment", "9.50 EUR", "")
}

func printEvent(e retryhttp.Event) {
	cause := fmt.Sprint(e.Err)
	if e.Response != nil {
		cause = e.Response.Status
	}
	if e.Kind == retryhttp.EventStop {
		fmt.Printf("  attempt %d: %s, not retried (%s)\n", e.Number, cause, e.Reason)
		return
	}
	fmt.Printf("  attempt %d: %s, waiting %v (%s)\n", e.Number, cause, e.Delay.Round(time.Millisecond), e.Reason)
}

func sendRequest(client *http.Client, method, url, body, key string) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	responseBody, err := io.ReadAll(resp.Body)
	if err != nil {
		log.Print(err)
	}
	fmt.Printf("  result of attempt %d: %s: %s\n", retryhttp.AttemptNumber(resp.Request.Context()), resp.Status, responseBody)
}

const dropConnection = 0

// newFlakyHandler responds to each path with its failures, in order, and then succeeds.
func newFlakyHandler(failures map[string][]int) http.HandlerFunc {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		remainingFailures := failures[r.URL.Path]
		if len(remainingFailures) == 0 {
			fmt.Fprintf(w, "received %d bytes", len(body))
			return
		}
		failures[r.URL.Path] = remainingFailures[1:]
		switch remainingFailures[0] {
		case dropConnection:
			panic(http.ErrAbortHandler)
		case http.StatusTooManyRequests:
			w.Header().Set("Retry-After", "1")
		}
		// On a reused connection, net/http would hide a dropped one by retrying itself.
		w.Header().Set("Connection", "close")
		w.WriteHeader(remainingFailures[0])
		fmt.Fprint(w, "try again")
	}
}
