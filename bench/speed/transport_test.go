package speed_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/retryhttp/retryhttp"
)

func BenchmarkGET(b *testing.B) {
	b.Run("background", row{}.measure)
	b.Run("cancelable", row{context: b.Context(), serialOnly: true}.measure)
	b.Run("paced", row{features: paceAndFailover}.measure)
	b.Run("routed", row{features: routed, serialOnly: true}.measure)
}

// BenchmarkPOST has no idempotency key, so retryhttp traces each attempt to
// learn whether it was sent. The others would repeat it regardless.
func BenchmarkPOST(b *testing.B) {
	b.Run("1KiB", row{method: "POST", body: getBody, upload: 1 << 10}.measure)
}

func BenchmarkBody(b *testing.B) {
	sizes := []struct {
		bytes    int64
		parallel bool // not for all, to keep the run short
	}{
		{100, false}, {1 << 10, true}, {16 << 10, false}, {100_003, false},
		{1<<20 + 1, true}, {defaultBufferLimit, false}, {defaultBufferLimit + 4099, false}, {256 << 20, false},
	}
	for _, kind := range bodyKinds {
		for _, size := range sizes {
			b.Run(string(kind)+"/"+formatSize(size.bytes), row{
				method: "PUT", body: kind, upload: size.bytes,
				serialOnly: !size.parallel, peakHeap: size.bytes == 256<<20,
			}.measure)
		}
	}
}

func formatSize(n int64) string {
	switch {
	case n%(1<<20) == 0:
		return fmt.Sprintf("%dMiB", n>>20)
	case n%(1<<10) == 0:
		return fmt.Sprintf("%dKiB", n>>10)
	default:
		return fmt.Sprintf("%dB", n)
	}
}

// BenchmarkContextPolicy makes bare pay for a fresh context too, which leaves
// the cost of reading it as the difference.
func BenchmarkContextPolicy(b *testing.B) {
	derive := func(ctx context.Context) context.Context {
		return retryhttp.WithPolicy(ctx, retryhttp.MaxAttempts(3), retryhttp.Idempotent(true))
	}
	b.Run("reused", row{features: contextPolicy, context: derive(context.Background())}.measure)
	b.Run("fresh", row{features: contextPolicy, derive: derive}.measure)
}

func BenchmarkAttemptTimeout(b *testing.B) { row{features: attemptTimeout}.measure(b) }

// BenchmarkRetry is a 503 with a short body, no wait, and a 200.
func BenchmarkRetry(b *testing.B) {
	b.Run("plain", row{features: retrying}.measure)
	b.Run("inmemory", row{features: retrying | inMemoryResponse}.measure)
	b.Run("budgeted", row{features: retrying | budgeted, serialOnly: true}.measure)
}

func BenchmarkObserver(b *testing.B) {
	b.Run("success", row{features: observer}.measure)
	b.Run("retry", row{features: observer | retrying, serialOnly: true}.measure)
}

// BenchmarkDownload copies a response. Only "cut" breaks: half way, with no
// validator, so that it is fetched again and compared. Bare gets it whole.
func BenchmarkDownload(b *testing.B) {
	for _, size := range []int64{1 << 10, 16 << 20} {
		for name, f := range map[string]features{"etag": resuming, "stall": stallTimeout, "buffered": bufferResponse, "cut": truncateOnce} {
			b.Run(name+"/"+formatSize(size), row{features: f, download: size, serialOnly: f != resuming}.measure)
		}
	}
}

// BenchmarkUpload sends a read-once body that is watched for a stall, or kept on disk.
func BenchmarkUpload(b *testing.B) {
	for _, size := range []int64{1 << 20, 1 << 30} {
		for name, f := range map[string]features{"stall": stallTimeout, "spill": spill} {
			b.Run(name+"/"+formatSize(size), row{features: f, method: "PUT", body: readOnce, upload: size, serialOnly: true, peakHeap: size == 1<<30}.measure)
		}
	}
}

// BenchmarkHedge is the cost of being ready to hedge a call that responds in time.
func BenchmarkHedge(b *testing.B) {
	b.Run("fixed", row{features: hedging}.measure)
	b.Run("adaptive", row{features: adaptiveHedging}.measure)
}

func BenchmarkLimitConcurrency(b *testing.B) { row{features: concurrencyLimit}.measure(b) }

func BenchmarkCircuitBreaker(b *testing.B) { row{features: circuitBreaker}.measure(b) }

// BenchmarkBurst sends 64 GETs at once, on each library's default base. An op
// is a whole burst.
func BenchmarkBurst(b *testing.B) {
	const width = 64
	for _, lib := range libraries {
		if !lib.supportsFeatures(0) {
			continue
		}
		b.Run(lib.name, func(b *testing.B) {
			var get row
			var dials atomic.Int64
			server := httptest.NewUnstartedServer(newOrigin(&get, width))
			server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					dials.Add(1)
				}
			}
			server.Start()
			defer server.Close()
			client := &http.Client{Transport: lib.build(nil, 0)}
			callers := get.callers(b, new(payload), server.URL, width, client.Do)

			errs := make([]error, width)
			runBenchmark(b, false, func(int) error {
				var burst sync.WaitGroup
				for i, c := range callers {
					burst.Go(func() { errs[i] = c.call() })
				}
				burst.Wait()
				return errors.Join(errs...)
			})
			b.ReportMetric(float64(width*b.N)/b.Elapsed().Seconds(), "calls/s")
			b.ReportMetric(float64(dials.Load())/float64(b.N), "dials/op")
		})
	}
}
