package sockets_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const processCount, timeout = 8, time.Second

// A load is the traffic of all client processes together.
type load struct {
	StartTime time.Time
	Length    time.Duration
	Rate      float64
	// HasDeadline makes timeout a limit on each call, and not on each attempt.
	HasDeadline bool
}

// A callCount is about the calls that started in one second.
type callCount struct{ Calls, Successes int }

// runClient makes calls at Poisson arrivals, whatever became of the earlier ones.
func runClient(config processConfig) []callCount {
	l := config.Load
	client := &http.Client{Transport: newTransport(config.Library, &http.Transport{ResponseHeaderTimeout: timeout, MaxIdleConnsPerHost: 100})}
	if l.HasDeadline {
		client.Timeout = timeout
	}
	ctx, cancel := context.WithDeadline(context.Background(), l.StartTime.Add(l.Length+timeout))
	defer cancel()
	counts := make([]callCount, l.Length/time.Second)
	var calls sync.WaitGroup
	var mu sync.Mutex
	for at := time.Duration(0); at < l.Length; at += time.Duration(rand.ExpFloat64() * processCount / l.Rate * float64(time.Second)) {
		time.Sleep(time.Until(l.StartTime.Add(at)))
		calls.Go(func() {
			succeeded := sendGet(ctx, client, config.URL)
			mu.Lock()
			defer mu.Unlock()
			counts[at/time.Second].Calls++
			if succeeded {
				counts[at/time.Second].Successes++
			}
		})
	}
	calls.Wait()
	return counts
}

func sendGet(ctx context.Context, client *http.Client, url string) (succeeded bool) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
