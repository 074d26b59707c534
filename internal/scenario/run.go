// Package scenario defines the load scenarios that the budget is held to, and
// runs them on any retrying transport in virtual time. The library's tests and
// the comparison in bench share it.
package scenario

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// FaultStart is when the fault begins, after healthy traffic.
const FaultStart = 10 * time.Second

// A Client puts a retrying transport over base.
type Client func(base http.RoundTripper) http.RoundTripper

// NoRetries is the Client that others are compared with.
func NoRetries(base http.RoundTripper) http.RoundTripper { return base }

// A Scenario is a load and the server that it meets.
type Scenario struct {
	Server    func() Server
	RoundTrip time.Duration
	Rate      float64       // Poisson arrivals a second
	Length    time.Duration // of the arrivals after FaultStart
	Burst     int           // calls made at once, at FaultStart
	Workers   int           // each makes one call after another
	Cold      bool          // there is no healthy traffic before FaultStart
	Clients   int           // transports that the load is spread over; 0 means 1
	Path      func(*rand.Rand) string
	Carrier   Carrier       // of what Path draws
	Phase     time.Duration // of the wall clock, when the run begins
	Deadline  time.Duration // of each call
	Timeout   time.Duration // of each send, applied below the Client
	Seed      uint64
	RealClock bool // for a Client that cannot run under testing/synctest
}

// A Carrier is the part of a request that tells the server its kind.
type Carrier int

// The kinds of Carrier.
const (
	InPath       Carrier = iota
	InCredential         // all requests have the same URL
	Unseen               // all requests look the same to the Client, as cache hits and misses do
)

func (c Carrier) newRequest(ctx context.Context, path string) *http.Request {
	// The server reads the fragment, which no client looks at.
	req := &http.Request{Method: http.MethodGet, Header: http.Header{}, URL: &url.URL{Scheme: "http", Host: "service.test", Path: "/", Fragment: path}}
	switch c {
	case InPath:
		req.URL.Path = path
	case InCredential:
		req.Header.Set("Authorization", "Bearer "+path)
	}
	return req.WithContext(ctx)
}

// A Call is one request as its caller saw it.
type Call struct {
	Path       string
	Start, End time.Duration
	Status     int // 0 for an error
}

// A Send is one request as the server saw it.
type Send struct {
	Path string
	At   time.Duration
	OK   bool
}

// A Result holds every call and send of a run, healthy traffic included.
type Result struct {
	Calls []Call
	Sends []Send
}

// Run runs s until every call has ended.
func (s Scenario) Run(t *testing.T, client Client) (result Result) {
	if s.RealClock {
		return s.runTraffic(client)
	}
	synctest.Test(t, func(*testing.T) { result = s.runTraffic(client) })
	return result
}

func (s Scenario) runTraffic(client Client) Result {
	time.Sleep(s.Phase)
	w := &recordingBase{scenario: s, server: s.Server(), startTime: time.Now(), random: rand.New(rand.NewPCG(s.Seed, 1))}
	transports := make([]http.RoundTripper, max(s.Clients, 1))
	for i := range transports {
		transports[i] = client(w)
	}
	var calls sync.WaitGroup
	for i := range s.Workers {
		calls.Go(func() { w.runWorker(transports[i%len(transports)], rand.New(rand.NewPCG(s.Seed, uint64(3+i)))) })
	}
	random := rand.New(rand.NewPCG(s.Seed, 2))
	for i, at := range s.drawArrivals(random) {
		time.Sleep(at - time.Since(w.startTime))
		transport, path := transports[random.IntN(len(transports))], s.drawPath(random)
		calls.Go(func() { w.makeCall(transport, path, s.Seed<<32+uint64(i)) })
	}
	calls.Wait()
	time.Sleep(s.RoundTrip) // for the losers of the last hedges
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.result
}

func (s Scenario) drawPath(random *rand.Rand) string {
	if s.Path == nil {
		return "/"
	}
	return s.Path(random)
}

// getStartTime returns when the traffic begins.
func (s Scenario) getStartTime() time.Duration {
	if s.Cold {
		return FaultStart
	}
	return 0
}

func (s Scenario) drawArrivals(random *rand.Rand) []time.Duration {
	times := slices.Repeat([]time.Duration{FaultStart}, s.Burst)
	for at := s.getStartTime(); s.Rate > 0 && at < FaultStart+s.Length; {
		times = append(times, at)
		at += time.Duration(random.ExpFloat64() / s.Rate * float64(time.Second))
	}
	slices.Sort(times)
	return times
}

// recordingBase is the base transport, and the record of what crossed it.
type recordingBase struct {
	scenario  Scenario
	startTime time.Time

	mu     sync.Mutex
	server Server
	random *rand.Rand
	result Result
}

func (w *recordingBase) runWorker(transport http.RoundTripper, random *rand.Rand) {
	time.Sleep(w.scenario.getStartTime())
	jitterSeeds := rand.New(rand.NewPCG(w.scenario.Seed, random.Uint64()))
	for time.Since(w.startTime) < FaultStart+w.scenario.Length {
		w.makeCall(transport, w.scenario.drawPath(random), jitterSeeds.Uint64())
	}
}

func (w *recordingBase) makeCall(transport http.RoundTripper, path string, jitterSeed uint64) {
	ctx := clock.WithJitterSeed(context.Background(), jitterSeed)
	if w.scenario.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.scenario.Deadline)
		defer cancel()
	}
	req := w.scenario.Carrier.newRequest(ctx, path)
	call := Call{Path: path, Start: time.Since(w.startTime)}
	if resp, err := transport.RoundTrip(req); err == nil {
		call.Status = resp.StatusCode
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
	}
	call.End = time.Since(w.startTime)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.result.Calls = append(w.result.Calls, call)
}

func (w *recordingBase) RoundTrip(req *http.Request) (*http.Response, error) {
	w.mu.Lock()
	at := time.Since(w.startTime)
	reply := w.server(at-FaultStart, req.URL.Fragment, w.random)
	w.mu.Unlock()

	var err error
	if reply.Status == 0 {
		err = os.ErrDeadlineExceeded
	}
	latency := w.scenario.RoundTrip + reply.Delay
	if timeout := w.scenario.Timeout; timeout > 0 && latency > timeout {
		latency, err = timeout, os.ErrDeadlineExceeded
	}
	if caller := (clock.Caller{Context: req.Context()}); caller.Context.Done() == nil {
		time.Sleep(latency) // the same, without a timer to allocate
	} else {
		err = cmp.Or(caller.Sleep(latency), err)
	}

	w.mu.Lock()
	w.result.Sends = append(w.result.Sends, Send{Path: req.URL.Fragment, At: at, OK: err == nil && reply.Status == http.StatusOK})
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: reply.Status, Header: reply.Header, Body: http.NoBody, Request: req}, nil
}
