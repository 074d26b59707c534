package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var (
	soakCalls   = flag.Int("soak.calls", 2000, "number of calls in the soak test")
	soakWorkers = flag.Int("soak.workers", 32, "number of concurrent calls in the soak test")
)

// A soakFixture sends mixed traffic through every fault, with every feature on. A call's
// number decides its content, so both ends can check it.
type soakFixture struct {
	t             *testing.T
	content       string
	file          string
	appliedCounts []atomic.Int32 // times that each call's body was read whole and acted on
}

func (s *soakFixture) getContent(call int) (offset int, content string) {
	random := rand.New(rand.NewPCG(uint64(call), 0))
	offset = len(s.content) - 1 - random.IntN(1<<(4+random.IntN(14)))
	if call%250 == 2 {
		offset = 0 // enough to spill
	}
	return offset, s.content[offset:]
}

func (s *soakFixture) serveRequest(n int64, w http.ResponseWriter, r *http.Request) {
	var call int
	_, _ = fmt.Sscan(r.Header.Get("Call"), &call)
	_, content := s.getContent(call)
	random := rand.New(rand.NewPCG(uint64(n), 1))
	stall := func() {
		select {
		case <-r.Context().Done():
		case <-time.After(300 * ms):
		}
	}
	validator := [][]string{nil, {"ETag", contentETag}, {"Last-Modified", oldLastModified}}[call%3]
	fault := random.IntN(60)
	switch fault {
	case 0:
		resetConnection(w)
		return
	case 1, 2:
		http.Error(w, "rejected before the body was read", []int{429, 503}[fault-1])
		return
	case 3:
		w.Header().Set("Connection", "close") // over HTTP/2, a GOAWAY
	}
	if r.Method != "GET" {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		assert.True(s.t, string(body) == content, "call %d: a corrupt request body", call)
		s.appliedCounts[call].Add(1)
	}
	switch fault {
	case 4:
		resetConnection(w)
	case 5:
		w.WriteHeader(502)
	case 6:
		stall()
		panic(http.ErrAbortHandler)
	case 7, 8:
		if fault == 8 {
			defer stall()
		}
		serveContent(&truncatingWriter{w, random.IntN(len(content))}, r, content, validator...)
	default:
		serveContent(w, r, content, validator...)
	}
}

// makeCall reports whether the call succeeded.
func (s *soakFixture) makeCall(client *http.Client, url string, call int) bool {
	random := rand.New(rand.NewPCG(uint64(call), 2))
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	if random.IntN(20) == 0 {
		defer time.AfterFunc(time.Duration(random.Int64N(int64(5*ms))), cancel).Stop()
	}
	defer time.AfterFunc(3*time.Minute, func() { s.t.Errorf("call %d hangs", call); cancel() }).Stop()

	offset, content := s.getContent(call)
	method := []string{"GET", "PUT", "POST"}[random.IntN(3)]
	var body io.Reader
	switch kind := random.IntN(3); {
	case method == "GET":
	case kind == 0:
		body = strings.NewReader(content)
	case kind == 1:
		body = testutil.NewReadOnceBody(content)
	default:
		file, err := os.Open(s.file)
		assert.NoError(s.t, err)
		_, _ = file.Seek(int64(offset), io.SeekStart)
		body = file
	}
	req := testutil.NewRequest(ctx, method, url, body, "Call", fmt.Sprint(call))
	if body != nil && random.IntN(2) == 0 {
		req.ContentLength = int64(len(content))
	}
	result := testutil.CollectResult(client.Do(req))
	if result.Code == 200 {
		assert.True(s.t, strings.HasPrefix(content, result.Text), "call %d: a corrupt response body", call)
		assert.True(s.t, result.ReadErr != nil || result.Text == content, "call %d: a short response body", call)
	}
	assert.False(s.t, method == "POST" && s.appliedCounts[call].Load() > 1, "call %d: a duplicated write", call)
	return result.Code == 200 && result.ReadErr == nil
}

// hasCallSuffix returns a matcher for the calls whose number ends in one of digits.
func hasCallSuffix(digits ...string) func(*http.Request) bool {
	return func(req *http.Request) bool {
		return slices.ContainsFunc(digits, func(digit string) bool { return strings.HasSuffix(req.Header.Get("Call"), digit) })
	}
}

func listSoakOptions(t *testing.T, origins ...string) []retryhttp.Option {
	return []retryhttp.Option{
		retryhttp.Backoff(backoff.FullJitter(backoff.Exponential(ms, 20*ms))), retryhttp.BufferLimit(100 << 10),
		retryhttp.Failover(origins...), retryhttp.Watch(func(retryhttp.Event) {}),
		// Not for every call, as a paced one is not hedged.
		retryhttp.When(func(r *http.Request) bool { return r.Header.Get("Call") < "2" }, retryhttp.Pace(true)),
		retryhttp.When(hasCallSuffix("3", "4", "5"), retryhttp.HedgeSlowRequests(true)),
		retryhttp.When(hasCallSuffix("5", "6", "7"), retryhttp.LimitConcurrency(true)),
		retryhttp.When(hasCallSuffix("4", "5", "7"), retryhttp.UseCircuitBreaker(true)),
		retryhttp.When(hasCallSuffix("8", "9"), retryhttp.ResumeWithoutValidator(true)),
		retryhttp.PrepareRetry(func(*http.Request, retryhttp.Attempt) error { return nil }),
		retryhttp.When(hasCallSuffix("2"),
			retryhttp.SpillTo(t.TempDir()), retryhttp.BufferLimit(2<<20), retryhttp.BufferResponse(32<<10)),
		retryhttp.AttemptTimeout(250 * ms), retryhttp.StallTimeout(200 * ms), retryhttp.HedgeAtQuantile(0.9),
		testutil.LogTo(io.Discard, slog.LevelDebug),
	}
}

func countOpenDescriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd") // none where there is no /proc
	return len(entries)
}

func TestSoak_AllFeaturesAndFaults_NoCorruptionOrLeak(t *testing.T) {
	s := &soakFixture{t: t, content: testutil.GenerateRandomBytes(11, 3<<19), appliedCounts: make([]atomic.Int32, *soakCalls)}
	s.file = createFile(t, s.content).Name()
	goroutineCount, descriptorCount, heapBefore := runtime.NumGoroutine(), countOpenDescriptors(), testutil.MeasureHeap()

	var mu sync.Mutex
	eventCounts := map[string]int{}
	countEvent := retryhttp.Observe(func(e retryhttp.Event) {
		mu.Lock()
		defer mu.Unlock()
		eventCounts[string(e.Kind)]++
	})
	servers := []*testutil.Server{testutil.HTTP1.StartServer(t, s.serveRequest), testutil.HTTP2.StartServer(t, s.serveRequest), testutil.HTTP1.StartServer(t, s.serveRequest), testutil.HTTP2.StartServer(t, s.serveRequest)}
	clients := make([]*http.Client, 2)
	for i, server := range servers[:2] {
		server.Base.MaxIdleConnsPerHost = *soakWorkers
		clients[i] = retryhttp.Wrap(testutil.NewClient(server.Base), append(listSoakOptions(t, server.URL, servers[i+2].URL), countEvent)...)
	}
	var nextCall, successCount atomic.Int64
	var workers sync.WaitGroup
	for range *soakWorkers {
		workers.Go(func() {
			for call := int(nextCall.Add(1)) - 1; call < *soakCalls; call = int(nextCall.Add(1)) - 1 {
				client := clients[call%2]
				if call%8 < 2 {
					client = retryhttp.Wrap(testutil.NewClient(servers[call%2].Base), testutil.NoBackoff) // the paths with no timeouts
				}
				if s.makeCall(client, servers[call%2].URL, call) {
					successCount.Add(1)
				}
			}
		})
	}
	workers.Wait()
	testutil.RequireNoGoroutines(t)
	for _, server := range servers {
		server.Stop()
	}

	testutil.WaitUntil(t, "goroutines are back at their starting level", func() bool { return runtime.NumGoroutine() <= goroutineCount })
	testutil.WaitUntil(t, "descriptors are back at their starting level", func() bool { return countOpenDescriptors() <= descriptorCount })
	heapGrowth := testutil.MeasureHeap() - heapBefore
	t.Logf("%d of %d calls succeeded; events %v; heap grew by %d KiB", successCount.Load(), *soakCalls, eventCounts, heapGrowth>>10)
	// The runtime keeps the record of every goroutine that it has had at once.
	assert.Less(t, heapGrowth, int64(1<<20+*soakWorkers*8<<10))
	assert.Greater(t, successCount.Load(), int64(*soakCalls/2))
	assert.Positive(t, eventCounts["retry"]*eventCounts["resume"]*eventCounts["stop"])
	runtime.KeepAlive(clients)
}
