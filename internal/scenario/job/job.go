// Package job runs a pool of workers against a simulated rate limit, in virtual
// time, through any retrying transport. The library's tests and the comparison
// in bench share it.
package job

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A Client puts a retrying transport over base.
type Client = func(base http.RoundTripper) http.RoundTripper

// A Job is a batch of calls and the server that limits them.
type Job struct {
	Calls      int
	Workers    int // each makes one call after another
	Transports int // that the workers are spread over; 0 means 1
	Server     Server
	// Tokens draws the size of a prompt. If it is set, each call is a POST with
	// four bytes of body a token. Otherwise it is a GET.
	Tokens func(*rand.Rand) int
	// HideSize sends those calls with no body, so that only the server knows
	// what each costs.
	HideSize bool
	// Path draws the path of a call. If it is nil, all calls have the same.
	Path func(*rand.Rand) string
	Seed uint64
}

// A Call is one request as its worker saw it.
type Call struct {
	Tokens     int
	Start, End time.Duration
	Status     int // 0 for an error
}

// A Result is what came of a Job.
type Result struct {
	Calls         []Call // in the order in which they were taken up
	Sends         int
	Duration      time.Duration
	LeastDuration time.Duration // what the job takes a client that knows the limit exactly
}

// Success is the percentage of calls that got a 200.
func (r Result) Success() float64 {
	succeeded := 0
	for _, call := range r.Calls {
		if call.Status == http.StatusOK {
			succeeded++
		}
	}
	return 100 * float64(succeeded) / float64(len(r.Calls))
}

// SendsPerCall is 1 if nothing was rejected.
func (r Result) SendsPerCall() float64 { return float64(r.Sends) / float64(len(r.Calls)) }

// Time is how long the job took, as a multiple of the least possible.
func (r Result) Time() float64 { return r.Duration.Seconds() / r.LeastDuration.Seconds() }

// Run plays j until every call has ended.
func (j Job) Run(t *testing.T, client Client) Result {
	result := j.runOnce(t, client)
	if j.Server.FindBucket != nil || j.Server.OutageDuration > 0 {
		// No formula gives the least time, so it is that of a server which queues instead of rejecting.
		j.Server.queuesRequests = true
		j.Server.ChargeRejections = false
		result.LeastDuration = j.runOnce(t, func(base http.RoundTripper) http.RoundTripper { return base }).Duration
	}
	return result
}

func (j Job) runOnce(t *testing.T, client Client) (result Result) {
	synctest.Test(t, func(*testing.T) {
		// Windows begin on the clock's round numbers, and jobs do not.
		random := rand.New(rand.NewPCG(j.Seed, 1))
		time.Sleep(time.Duration(random.Int64N(int64(time.Hour))))
		result = j.simulate(client, j.drawTasks(random))
	})
	return result
}

// A task is a call to make, and the time that the server will spend on it.
type task struct {
	path   string
	tokens int
	work   time.Duration
}

func (j Job) drawTasks(random *rand.Rand) []task {
	tasks := make([]task, j.Calls)
	for i := range tasks {
		tasks[i].work = j.Server.drawDuration(j.Server.Work, random)
		tasks[i].path = "/items"
		if j.Path != nil {
			tasks[i].path = j.Path(random)
		}
		if j.Tokens != nil {
			tasks[i].tokens = j.Tokens(random)
		}
	}
	return tasks
}

func (j Job) simulate(client Client, tasks []task) Result {
	startTime, base := time.Now(), j.Server.startServer(tasks, j.Seed)
	result := Result{Calls: make([]Call, len(tasks)), LeastDuration: j.computeLeastTime(tasks)}
	transports := make([]http.RoundTripper, max(j.Transports, 1))
	for i := range transports {
		transports[i] = client(base)
	}
	var workers sync.WaitGroup
	var taken atomic.Int64
	for w := range j.Workers {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(tasks); i = int(taken.Add(1)) - 1 {
				callStart := time.Since(startTime)
				status := sendRequest(transports[w%len(transports)], j.newRequest(i, tasks[i]))
				result.Calls[i] = Call{Tokens: tasks[i].tokens, Start: callStart, End: time.Since(startTime), Status: status}
			}
		})
	}
	workers.Wait()
	result.Duration, result.Sends = time.Since(startTime), base.sends
	return result
}

const bytesPerToken = 4

// promptBytes is what every prompt is cut from.
var promptBytes = make([]byte, 1<<20)

// newRequest names its task in the query, by which the server knows the cost.
func (j Job) newRequest(number int, t task) *http.Request {
	method, body := http.MethodGet, io.Reader(nil)
	if j.Tokens != nil && !j.HideSize {
		method, body = http.MethodPost, bytes.NewReader(promptBytes[:bytesPerToken*t.tokens])
	}
	ctx := clock.WithJitterSeed(context.Background(), j.Seed<<32+uint64(number))
	req, _ := http.NewRequestWithContext(ctx, method, "http://api.test"+t.path+"?"+strconv.Itoa(number), body)
	return req
}

func sendRequest(transport http.RoundTripper, req *http.Request) (status int) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

// computeLeastTime gives each task in order to the first free worker, and sends it at the
// first moment at which every limit would accept it. It uses no more workers than
// the server takes at once.
func (j Job) computeLeastTime(tasks []task) time.Duration {
	startTime, limits := time.Now(), j.Server.newLimits()
	workers := min(j.Workers, cmp.Or(j.Server.MaxConcurrency, j.Workers))
	var sendTime time.Duration
	free := make([]time.Duration, workers) // sorted
	for _, t := range tasks {
		sendTime = max(sendTime, free[0])
		for wait := limits.wait(startTime.Add(sendTime), t.tokens); wait > 0; wait = limits.wait(startTime.Add(sendTime), t.tokens) {
			sendTime += wait
		}
		limits.charge(startTime.Add(sendTime), t.tokens)
		end := sendTime + t.work + j.Server.RoundTrip
		index, _ := slices.BinarySearch(free[1:], end)
		copy(free, free[1:index+1])
		free[index] = end
	}
	return free[workers-1]
}
