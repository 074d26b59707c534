package retryhttptest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

// startServer starts a server that prints each request that reaches it.
func startServer() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Println("server received", r.Method)
		fmt.Fprint(w, "hello")
	}))
}

func printResult(resp *http.Response, err error) {
	if gaveUp, ok := errors.AsType[*retryhttp.Error](err); ok {
		fmt.Println("gave up:", gaveUp.Reason)
		return
	}
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fmt.Printf("%d %q %v\n", resp.StatusCode, body, err)
}

func ExampleSkipWaits() {
	ctx := retryhttptest.SkipWaits(context.Background())
	err := retryhttp.Do(ctx, func(context.Context) error {
		return retryhttp.RetryAfter(errors.New("busy"), 20*time.Second)
	})
	fmt.Println(err)
	// Output: retryhttp: gave up after 6 attempts (max_attempts): busy
}

func ExampleInjectFaults() {
	server := startServer()
	defer server.Close()

	faults := retryhttptest.InjectFaults(nil, retryhttptest.ReturnStatus(503), retryhttptest.DropResponse())
	client := &http.Client{Transport: retryhttp.New(faults)}
	req, _ := http.NewRequestWithContext(retryhttptest.SkipWaits(context.Background()), http.MethodPost, server.URL, strings.NewReader("order"))
	req.Header.Set("Idempotency-Key", "key-7")
	printResult(client.Do(req))

	for _, sent := range faults.ListRequests() {
		fmt.Println(sent.Method, sent.Header.Get("Idempotency-Key"), string(sent.Body))
	}
	// Output:
	// server received POST
	// server received POST
	// 200 "hello" <nil>
	// POST key-7 order
	// POST key-7 order
	// POST key-7 order
}

// A POST that was never sent is retried.
func ExampleRefuseConnection() {
	server := startServer()
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(retryhttptest.InjectFaults(nil, retryhttptest.RefuseConnection()))}
	printResult(client.Post(server.URL, "text/plain", strings.NewReader("order")))
	// Output:
	// server received POST
	// 200 "hello" <nil>
}

// The server has applied the POST, so it is not repeated.
func ExampleDropResponse() {
	server := startServer()
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(retryhttptest.InjectFaults(nil, retryhttptest.DropResponse()))}
	printResult(client.Post(server.URL, "text/plain", strings.NewReader("order")))
	// Output:
	// server received POST
	// gave up: not_idempotent
}

// Only the retry reaches the server.
func ExampleReturnStatus() {
	server := startServer()
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(retryhttptest.InjectFaults(nil, retryhttptest.ReturnStatus(503)))}
	printResult(client.Get(server.URL))
	// Output:
	// server received GET
	// 200 "hello" <nil>
}

// With resuming off, the caller sees the read error.
func ExampleCutBody() {
	server := startServer()
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(retryhttptest.InjectFaults(nil, retryhttptest.CutBody(2)), retryhttp.Resume(false))}
	printResult(client.Get(server.URL))
	// Output:
	// server received GET
	// 200 "he" unexpected EOF
}

// The first attempt times out.
func ExampleDelayResponse() {
	server := startServer()
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(retryhttptest.InjectFaults(nil, retryhttptest.DelayResponse(time.Hour)), retryhttp.AttemptTimeout(500*time.Millisecond))}
	printResult(client.Get(server.URL))
	// Output:
	// server received GET
	// server received GET
	// 200 "hello" <nil>
}
