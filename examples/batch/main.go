// Batch runs a pool of workers against a rate-limited server on loopback, first
// without Pace and then with it, and shows the progress of each job.
package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp"
)

const callCount, workerCount = 200, 32

func main() {
	fmt.Printf("%d calls by %d workers; the server allows %d a second\n", callCount, workerCount, requestsPerSecond)
	for _, pace := range []bool{false, true} {
		server := httptest.NewServer(new(rateLimitedServer))
		runJob(os.Stdout, nil, server.URL, pace)
		server.Close()
	}
}

// progress is updated by the workers and by the transport's events.
type progress struct{ done, failed, rejected, waiting atomic.Int64 }

func (p *progress) recordEvent(e retryhttp.Event) {
	switch e.Kind {
	case retryhttp.EventWait:
		p.waiting.Add(1)
	case retryhttp.EventWake:
		p.waiting.Add(-1)
	case retryhttp.EventRetry:
		p.rejected.Add(1)
	}
}

func (p *progress) String() string {
	return fmt.Sprintf("%3d done, %d failed, %3d rejected, %2d waiting", p.done.Load(), p.failed.Load(), p.rejected.Load(), p.waiting.Load())
}

func runJob(output io.Writer, base http.RoundTripper, url string, pace bool) *progress {
	p := new(progress)
	client := &http.Client{Transport: retryhttp.New(base, retryhttp.Pace(pace), retryhttp.Watch(p.recordEvent))}

	items := make(chan int, callCount)
	for item := range callCount {
		items <- item
	}
	close(items)
	var pool sync.WaitGroup
	for range workerCount {
		pool.Go(func() {
			for item := range items {
				if fetchItem(client, fmt.Sprint(url, "/items/", item)) {
					p.done.Add(1)
				} else {
					p.failed.Add(1)
				}
			}
		})
	}

	for startTime := time.Now(); p.done.Load()+p.failed.Load() < callCount; {
		time.Sleep(100 * time.Millisecond)
		fmt.Fprintf(output, "\rPace(%-5t) %4.1f s: %v", pace, time.Since(startTime).Seconds(), p)
	}
	pool.Wait()
	fmt.Fprintln(output)
	return p
}

func fetchItem(client *http.Client, url string) (ok bool) {
	resp, err := client.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
