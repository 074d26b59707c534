package family

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	serviceURL = "http://service.test/"
	// networkLatency is the time of a response that the server does no work for.
	networkLatency = 2 * time.Millisecond
	// hangTime is longer than any call's timeout.
	hangTime = time.Hour
)

// A call is one request as its caller saw it. Its times count from the traffic's origin.
type call struct {
	start, end time.Duration
	succeeded  bool
}

// traffic makes the calls of one scenario, and records them.
type traffic struct {
	origin  time.Time // when the measured period starts
	random  generator
	running sync.WaitGroup

	mu    sync.Mutex
	calls callList
}

func newTraffic(random generator, warmUp time.Duration) *traffic {
	return &traffic{origin: time.Now().Add(warmUp), random: random.fork()}
}

// getTime is negative during the warm-up.
func (t *traffic) getTime() time.Duration { return time.Since(t.origin) }

// generateArrivals runs handle concurrently at Poisson arrivals of rate a second, until end.
func (t *traffic) generateArrivals(rate float64, end time.Duration, handle func(random generator)) {
	for t.getTime() < end {
		random := t.random.fork()
		t.running.Go(func() { handle(random) })
		time.Sleep(clock.Scale(time.Second, t.random.ExpFloat64()/rate))
	}
}

// recordCall runs operation under timeout, if it is not zero, and with seeded jitter.
func (t *traffic) recordCall(random generator, timeout time.Duration, operation func(ctx context.Context) (succeeded bool)) {
	ctx := clock.WithJitterSeed(context.Background(), random.Uint64())
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	start := t.getTime()
	succeeded := operation(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, call{start, t.getTime(), succeeded})
}

// recordRequest makes one call through one of transports.
func (t *traffic) recordRequest(random generator, transports []http.RoundTripper, method, url string, timeout time.Duration) {
	transport := transports[random.IntN(len(transports))]
	t.recordCall(random, timeout, func(ctx context.Context) bool { return sendRequest(transport, newRequest(ctx, method, url)) })
}

// awaitCalls returns all calls once they and any abandoned attempts have ended.
func (t *traffic) awaitCalls() callList {
	t.running.Wait()
	time.Sleep(2 * hangTime)
	return t.calls
}

func newRequest(ctx context.Context, method, url string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	return req
}

func sendRequest(transport http.RoundTripper, req *http.Request) (succeeded bool) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	_ = resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func newTransports(client Client, base http.RoundTripper, count int) []http.RoundTripper {
	transports := make([]http.RoundTripper, count)
	for i := range transports {
		transports[i] = client.NewTransport(base)
	}
	return transports
}

// A reply is what a simulated server does with a request.
type reply struct {
	status  int // 0 refuses the connection
	latency time.Duration
	header  http.Header
}

// A server is a base transport with unlimited capacity.
type server func(req *http.Request) reply

func (s server) RoundTrip(req *http.Request) (*http.Response, error) {
	r := s(req)
	if err := (clock.Caller{Context: req.Context()}).Sleep(r.latency); err != nil {
		return nil, err
	}
	if r.status == 0 {
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{StatusCode: r.status, Header: r.header, Body: http.NoBody, Request: req}, nil
}

type callList []call

// selectStarted returns the calls that started in [from, to).
func (l callList) selectStarted(from, to time.Duration) callList {
	return slices.DeleteFunc(slices.Clone(l), func(c call) bool { return c.start < from || c.start >= to })
}

func (l callList) selectSucceeded() callList {
	return slices.DeleteFunc(slices.Clone(l), func(c call) bool { return !c.succeeded })
}

func (l callList) computeFailedPercent() float64 {
	return 100 * float64(len(l)-len(l.selectSucceeded())) / float64(max(len(l), 1))
}

// listLatencies returns the calls' durations in seconds, sorted.
func (l callList) listLatencies() []float64 {
	latencies := make([]float64, len(l))
	for i, c := range l {
		latencies[i] = (c.end - c.start).Seconds()
	}
	slices.Sort(latencies)
	return latencies
}

// computeLatencyQuantile is in seconds, and zero for an empty list.
func (l callList) computeLatencyQuantile(quantile float64) float64 {
	if len(l) == 0 {
		return 0
	}
	return l.listLatencies()[int(quantile*float64(len(l)-1))]
}
