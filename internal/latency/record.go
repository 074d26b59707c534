// Package latency owns the record of how long a host takes to respond, for each of its
// routes and for all of them. Hedging and outlier ejection read the same record. It is
// an exponentially bucketed histogram whose counts decay.
package latency

import (
	"sync"
	"time"
)

// maxRoutes bounds the routes of one host that have a histogram of their own.
const maxRoutes = 32

// An Estimate is a latency just above some quantile of recent samples. It is zero if there are none.
type Estimate struct {
	Latency     time.Duration
	SampleCount int
}

// A Record holds the latencies of one host. It is safe for concurrent use, and its zero value is empty.
type Record struct {
	mu     sync.Mutex
	host   *histogram // nil until the first sample
	routes map[Route]*histogram
}

// AddSample records the latency of a successful response on route.
func (r *Record) AddSample(route Route, latency time.Duration) {
	bucket := findBucket(latency)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.host == nil {
		r.host = new(histogram)
		r.routes = map[Route]*histogram{}
	}
	if r.routes[route] == nil {
		r.routes[route] = r.allocateHistogramLocked()
	}
	r.host.addSample(bucket)
	r.routes[route].addSample(bucket)
}

// allocateHistogramLocked evicts the route with the fewest samples if there are maxRoutes.
func (r *Record) allocateHistogramLocked() *histogram {
	if len(r.routes) < maxRoutes {
		return new(histogram)
	}
	var evictedRoute Route
	var evicted *histogram
	for route, candidate := range r.routes {
		if evicted == nil || candidate.sampleCount < evicted.sampleCount {
			evictedRoute, evicted = route, candidate
		}
	}
	delete(r.routes, evictedRoute)
	*evicted = histogram{}
	return evicted
}

// EstimateQuantile returns a quantile, from 0 to 1, of the latencies of route and of the whole host.
func (r *Record) EstimateQuantile(route Route, quantile float64) (ofRoute, ofHost Estimate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.routes[route].estimateQuantile(quantile), r.host.estimateQuantile(quantile)
}
