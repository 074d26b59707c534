package speed_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// row is one kind of call. Its zero value is a GET that succeeds.
type row struct {
	features   features
	method     string
	body       bodyKind
	upload     int64
	download   int64
	context    context.Context                       // shared by all calls
	derive     func(context.Context) context.Context // run for each call
	serialOnly bool
	peakHeap   bool
}

func (r *row) getResponseSize() int64 { return cmp.Or(r.download, shortResponseSize) }

type callPath string

const (
	inProcess callPath = "roundtrip"
	loopback  callPath = "client"
)

const inProcessURL = "http://in-process.invalid"

var callPaths = []callPath{inProcess, loopback}

// measure runs r over each path, serially and in parallel, for each library that supports it.
func (r row) measure(b *testing.B) {
	p := newPayload(b, r.body, r.upload)
	for _, path := range callPaths {
		b.Run(string(path), func(b *testing.B) {
			b.Run("serial", func(b *testing.B) { r.compare(b, p, path, false) })
			if !r.serialOnly {
				b.Run("parallel", func(b *testing.B) { r.compare(b, p, path, true) })
			}
		})
	}
}

func (r *row) compare(b *testing.B, p *payload, path callPath, parallel bool) {
	for _, lib := range libraries {
		if !lib.supportsFeatures(r.features) {
			continue
		}
		name := lib.name
		if r.body != "" && lib.replays != nil && !lib.replays(r.body, r.upload) && !r.features.has(spill) {
			name += "_noreplay"
		}
		b.Run(name, func(b *testing.B) {
			callers, _ := r.newCallers(b, lib, p, path)
			b.SetBytes(r.upload + r.download)
			if r.peakHeap {
				defer sampleHeap(b)()
			}
			runBenchmark(b, parallel, func(i int) error { return callers[i].call() })
		})
	}
}

// runBenchmark times call, which is told which of up to GOMAXPROCS goroutines it is on.
func runBenchmark(b *testing.B, parallel bool, call func(goroutine int) error) {
	b.ReportAllocs()
	if !parallel {
		for b.Loop() {
			if err := call(0); err != nil {
				b.Fatal(err)
			}
		}
		return
	}
	var started atomic.Int64
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		goroutine := int(started.Add(1) - 1)
		for pb.Next() {
			if err := call(goroutine); err != nil {
				b.Error(err)
				return
			}
		}
	})
	b.StopTimer()
}

// newCallers returns GOMAXPROCS callers that share one transport of lib's.
func (r *row) newCallers(tb testing.TB, lib library, p *payload, path callPath) ([]*caller, *origin) {
	o := newOrigin(r, runtime.GOMAXPROCS(0))
	o.truncates = r.features.has(truncateOnce) && lib.name != "bare"
	url, send := inProcessURL, lib.build(o, r.features).RoundTrip
	if path == loopback {
		server := httptest.NewServer(o)
		tb.Cleanup(server.Close)
		pool := &http.Transport{MaxIdleConnsPerHost: len(o.callerStates)}
		tb.Cleanup(pool.CloseIdleConnections)
		url, send = server.URL, (&http.Client{Transport: lib.build(pool, r.features)}).Do
	}
	return r.callers(tb, p, url, len(o.callerStates), send), o
}

func (r *row) callers(tb testing.TB, p *payload, url string, n int, send sendFunc) []*caller {
	ctx := cmp.Or(r.context, context.Background())
	callers := make([]*caller, n)
	for i := range callers {
		template, err := http.NewRequestWithContext(ctx, r.method, fmt.Sprintf("%s/%d", url, i), nil)
		require.NoError(tb, err)
		callers[i] = &caller{row: r, send: send, setBody: p.newBodySetter(), template: template}
	}
	return callers
}

type sendFunc func(*http.Request) (*http.Response, error)

// caller makes one call at a time, and allocates nothing of its own.
type caller struct {
	row      *row
	send     sendFunc
	setBody  func(*http.Request) error
	template *http.Request
	req      http.Request // reset for each call, because some libraries change it
	buf      [32 << 10]byte
}

func (c *caller) call() error {
	c.req = *c.template
	if c.row.derive != nil {
		c.req = *c.req.WithContext(c.row.derive(c.req.Context()))
	}
	if err := c.setBody(&c.req); err != nil {
		return err
	}
	if c.row.body == file {
		defer c.req.Body.Close() // some libraries never do
	}
	resp, err := c.send(&c.req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	size, err := io.CopyBuffer(discardWriter{}, resp.Body, c.buf[:])
	if err == nil && (resp.StatusCode != 200 || size != c.row.getResponseSize()) {
		return fmt.Errorf("status %d with %d bytes", resp.StatusCode, size)
	}
	return err
}

// discardWriter has no ReadFrom, so that a copy to it uses the buffer it is given.
type discardWriter struct{}

func (discardWriter) Write(p []byte) (int, error) { return len(p), nil }

// sampleHeap samples the heap each millisecond until stop, which reports how
// far it rose. Garbage that has not been collected yet counts.
func sampleHeap(b *testing.B) (stop func()) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	heap := func() uint64 {
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	heap() // the first Read allocates
	runtime.GC()
	runtime.GC() // a sync.Pool outlives one collection
	start := heap()
	done, result := make(chan struct{}), make(chan uint64)
	go func() {
		tick := time.Tick(time.Millisecond)
		for peak := start; ; peak = max(peak, heap()) {
			select {
			case <-tick:
			case <-done:
				result <- max(peak, heap())
				return
			}
		}
	}()
	return func() {
		close(done)
		b.ReportMetric(float64(<-result-start)/(1<<20), "peak-MiB")
	}
}
