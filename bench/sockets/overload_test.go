package sockets_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// The server's work is a sleep, so that a busy machine changes little.
	slotCount, serviceTime = 10, 50 * time.Millisecond
	capacity               = slotCount * float64(time.Second/serviceTime)

	slowPeriodStart, slowdown = 5 * time.Second, 10
	finalPeriod               = 10 * time.Second // by which recovery is judged
)

// A fifoServer serves requests in order of arrival, whether or not the client still waits.
type fifoServer struct {
	load           load
	slowPeriod     time.Duration
	slots          chan struct{}
	finalSendCount atomic.Int64
}

func (s *fifoServer) ServeHTTP(http.ResponseWriter, *http.Request) {
	if remaining := s.load.Length - time.Since(s.load.StartTime); remaining > 0 && remaining <= finalPeriod {
		s.finalSendCount.Add(1)
	}
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	switch elapsed := time.Since(s.load.StartTime); {
	case elapsed > s.load.Length+2*timeout: // the trial is over, so the queue need not be served
	case elapsed >= slowPeriodStart && elapsed < slowPeriodStart+s.slowPeriod:
		time.Sleep(slowdown * serviceTime)
	default:
		time.Sleep(serviceTime)
	}
}

// overloadFigures are percentages, except for finalSendsPerCall.
type overloadFigures struct{ goodput, success, finalSuccess, finalSendsPerCall float64 }

func runOverload(t *testing.T, library string, l load, slowPeriod time.Duration) overloadFigures {
	l.StartTime = time.Now().Add(time.Second) // time for the processes to start
	handler := &fifoServer{load: l, slowPeriod: slowPeriod, slots: make(chan struct{}, slotCount)}
	server := httptest.NewServer(handler)
	defer server.Close()
	var outputs [processCount]*json.Decoder
	for i := range outputs {
		outputs[i] = startProcess(t, processConfig{library, server.URL, &l})
	}
	var all, final callCount
	for _, output := range outputs {
		var counts []callCount
		require.NoError(t, output.Decode(&counts))
		addCounts(&all, counts)
		addCounts(&final, counts[(l.Length-finalPeriod)/time.Second:])
	}
	return overloadFigures{
		goodput:           100 * float64(all.Successes) / (capacity * l.Length.Seconds()),
		success:           100 * float64(all.Successes) / float64(all.Calls),
		finalSuccess:      100 * float64(final.Successes) / float64(final.Calls),
		finalSendsPerCall: float64(handler.finalSendCount.Load()) / float64(final.Calls),
	}
}

func addCounts(total *callCount, counts []callCount) {
	for _, count := range counts {
		total.Calls += count.Calls
		total.Successes += count.Successes
	}
}

func TestSlowPeriod_DefaultOptions_ServerRecovers(t *testing.T) {
	skipUnlessRequested(t)
	figures := map[string]overloadFigures{}
	fmt.Print("\n| | Calls that succeed | In the last 10 s | Sends per call then |\n|---|---|---|---|\n")
	for _, library := range []string{noRetries, defaults, retryablehttp} {
		f := runOverload(t, library, load{Length: 50 * time.Second, Rate: 0.7 * capacity}, 4*time.Second)
		figures[library] = f
		fmt.Printf("| %s | %.1f%% | %.1f%% | %.2f |\n", library, f.success, f.finalSuccess, f.finalSendsPerCall)
	}
	assert.GreaterOrEqual(t, figures[defaults].finalSuccess, 99.0)
	assert.GreaterOrEqual(t, figures[defaults].success, figures[noRetries].success-5)
	assert.Less(t, figures[retryablehttp].finalSuccess, 50.0)
}

func TestSustainedOverload_LimitConcurrency_KeepsGoodput(t *testing.T) {
	skipUnlessRequested(t)
	goodput := map[string]float64{}
	fmt.Print("\n| | Goodput, % of capacity |\n|---|---|\n")
	for _, library := range []string{limited, defaults, retryablehttp, failsafeLimited} {
		goodput[library] = runOverload(t, library, load{Length: 30 * time.Second, Rate: 2 * capacity, HasDeadline: true}, 0).goodput
		fmt.Printf("| %s | %.1f%% |\n", library, goodput[library])
	}
	assert.GreaterOrEqual(t, goodput[limited], 80.0)
	assert.Less(t, goodput[retryablehttp], 20.0)
}
