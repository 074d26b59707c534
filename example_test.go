package retryhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp"
)

// startFlakyServer starts a server that responds with each status once, and then echoes requests.
func startFlakyServer(statuses ...int) *httptest.Server {
	var requestCount atomic.Int64
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if n := int(requestCount.Add(1)); n <= len(statuses) {
			http.Error(w, "locked", statuses[n-1])
			return
		}
		_, _ = w.Write(body)
	}))
}

// printResult prints the outcome of a call.
func printResult(resp *http.Response, err error) {
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Printf("attempt %d: %d %q\n", retryhttp.AttemptNumber(resp.Request.Context()), resp.StatusCode, bytes.TrimSpace(body))
}

func Example() {
	server := startFlakyServer(503, 502)
	defer server.Close()

	client := &http.Client{Transport: retryhttp.New(nil)}
	printResult(client.Get(server.URL))
	// Output: attempt 3: 200 ""
}

func ExampleWrap() {
	server := startFlakyServer(429)
	defer server.Close()

	client := retryhttp.Wrap(&http.Client{Timeout: time.Minute}, retryhttp.MaxAttempts(3))
	printResult(client.Post(server.URL, "text/plain", strings.NewReader("sent twice")))
	// Output: attempt 2: 200 "sent twice"
}

func ExampleWithPolicy() {
	server := startFlakyServer(503)
	defer server.Close()
	client := retryhttp.Wrap(nil)

	ctx := retryhttp.WithPolicy(context.Background(), retryhttp.MaxAttempts(1))
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	printResult(client.Do(req))
	// Output: attempt 1: 503 "locked"
}

// After a 502 a POST may have been applied, so it is repeated only if you say
// that is safe, with this option or an Idempotency-Key header.
func ExampleIdempotent() {
	server := startFlakyServer(502, 502)
	defer server.Close()

	printResult(retryhttp.Wrap(nil).Post(server.URL, "text/plain", strings.NewReader("search")))
	printResult(retryhttp.Wrap(nil, retryhttp.Idempotent(true)).Post(server.URL, "text/plain", strings.NewReader("search")))
	// Output:
	// attempt 1: 502 "locked"
	// attempt 2: 200 "search"
}

// A plain 503 may come after the work was done. If you know that your server's
// does not, a POST can be repeated after one.
func ExampleNotApplied() {
	server := startFlakyServer(503, 503)
	defer server.Close()

	printResult(retryhttp.Wrap(nil).Post(server.URL, "text/plain", strings.NewReader("order")))
	printResult(retryhttp.Wrap(nil, retryhttp.NotApplied(retryhttp.Status(503))).Post(server.URL, "text/plain", strings.NewReader("order")))
	// Output:
	// attempt 1: 503 "locked"
	// attempt 2: 200 "order"
}

func ExampleWhen() {
	server := startFlakyServer(502, 502)
	defer server.Close()

	isSearch := func(r *http.Request) bool { return r.URL.Path == "/_search" }
	client := retryhttp.Wrap(nil, retryhttp.When(isSearch, retryhttp.Idempotent(true)))
	printResult(client.Post(server.URL+"/orders", "text/plain", strings.NewReader("order")))
	printResult(client.Post(server.URL+"/_search", "text/plain", strings.NewReader("query")))
	// Output:
	// attempt 1: 502 "locked"
	// attempt 2: 200 "query"
}

func ExampleFailover() {
	primary, replica := startFlakyServer(500), startFlakyServer()
	defer primary.Close()
	defer replica.Close()

	client := retryhttp.Wrap(nil, retryhttp.Failover(primary.URL, replica.URL))
	printResult(client.Get(primary.URL))
	// Output: attempt 2: 200 ""
}

func ExampleSpillTo() {
	server := startFlakyServer(429)
	defer server.Close()

	stream := io.MultiReader(strings.NewReader(strings.Repeat(" ", 20<<20) + "20 MiB, read once"))
	printResult(retryhttp.Wrap(nil, retryhttp.SpillTo("")).Post(server.URL, "text/plain", stream))
	// Output: attempt 2: 200 "20 MiB, read once"
}

func ExampleRetryIf() {
	server := startFlakyServer(409)
	defer server.Close()

	isLocked := func(a retryhttp.Attempt) bool {
		return a.Response != nil && a.Response.StatusCode == http.StatusConflict && bytes.HasPrefix(a.Peek(64), []byte("locked"))
	}
	client := retryhttp.Wrap(nil, retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return retryhttp.Transient(a) || isLocked(a)
	}))
	printResult(client.Get(server.URL))
	// Output: attempt 2: 200 ""
}

// A wait is never shortened. One that does not fit ends the call at once.
func ExampleWaitFor() {
	server := startFlakyServer(429)
	defer server.Close()

	client := retryhttp.Wrap(nil,
		retryhttp.WaitFor(func(retryhttp.Attempt) time.Duration { return time.Minute }),
		retryhttp.MaxElapsed(10*time.Second),
	)
	printResult(client.Get(server.URL))
	// Output: attempt 1: 429 "locked"
}

func ExampleBufferLimit() {
	server := startFlakyServer(429, 429)
	defer server.Close()
	client := retryhttp.Wrap(nil, retryhttp.BufferLimit(8))

	newStream := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) } // can be read only once
	printResult(client.Post(server.URL, "text/plain", newStream("longer than the limit")))
	printResult(client.Post(server.URL, "text/plain", newStream("short")))
	// Output:
	// attempt 1: 429 "locked"
	// attempt 2: 200 "short"
}

// startHangingServer starts a server that never responds to its first request.
func startHangingServer() *httptest.Server {
	var requestCount atomic.Int64
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requestCount.Add(1) == 1 {
			<-r.Context().Done()
		}
		fmt.Fprint(w, "done")
	}))
}

func ExampleAttemptTimeout() {
	server := startHangingServer()
	defer server.Close()

	printResult(retryhttp.Wrap(nil, retryhttp.AttemptTimeout(500*time.Millisecond)).Get(server.URL))
	// Output: attempt 2: 200 "done"
}

// A hedge is a second copy of the same attempt.
func ExampleHedgeAfter() {
	server := startHangingServer()
	defer server.Close()

	printResult(retryhttp.Wrap(nil, retryhttp.HedgeAfter(50*time.Millisecond)).Get(server.URL))
	// Output: attempt 1: 200 "done"
}

func ExampleResume() {
	const text = "the whole download"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		if r.Header.Get("Range") == "" {
			w.Header().Set("Content-Length", fmt.Sprint(len(text)))
			fmt.Fprint(w, text[:9]) // and the connection closes
			return
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}))
	defer server.Close()

	printResult(retryhttp.Wrap(nil).Get(server.URL))
	printResult(retryhttp.Wrap(nil, retryhttp.Resume(false)).Get(server.URL))
	// Output:
	// attempt 1: 200 "the whole download"
	// attempt 1: 200 "the whole"
}

// A test that counts the requests of many failing calls needs the budget off.
func ExampleBudget() {
	server := startFlakyServer(503, 503)
	defer server.Close()

	printResult(retryhttp.Wrap(nil, retryhttp.Budget(false)).Get(server.URL))
	// Output: attempt 3: 200 ""
}

func ExampleObserve() {
	server := startFlakyServer(503, 404)
	defer server.Close()

	client := retryhttp.Wrap(nil, retryhttp.Observe(func(e retryhttp.Event) {
		fmt.Println(e.Kind, "after attempt", e.Number, "because of", e.Reason)
	}))
	printResult(client.Get(server.URL))
	// Output:
	// retry after attempt 1 because of backoff
	// stop after attempt 2 because of not_transient
	// attempt 2: 404 "locked"
}

func ExampleLogger() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == "delay" {
				return slog.Attr{} // these differ from run to run
			}
			return a
		},
	}))
	failAsBusy := func(context.Context) error { return errors.New("busy") }
	_ = retryhttp.Do(context.Background(), failAsBusy, retryhttp.MaxAttempts(2), retryhttp.Logger(logger))
	// Output:
	// level=INFO msg="retryhttp: retry" attempt=1 reason=backoff error=busy
	// level=WARN msg="retryhttp: stop" attempt=2 reason=max_attempts error=busy
}
