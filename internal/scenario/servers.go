package scenario

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A Server responds to a request that arrives at a time measured from FaultStart. Calls
// to it are serialised.
type Server func(at time.Duration, path string, random *rand.Rand) Reply

// A Reply takes Delay on top of the round trip.
type Reply struct {
	Status int // 0 for a timeout
	Header http.Header
	Delay  time.Duration
}

var (
	ok          = Reply{Status: http.StatusOK}
	unavailable = Reply{Status: http.StatusServiceUnavailable}
)

// NewOutageServer fails everything for length, and the given share of requests otherwise.
func NewOutageServer(length time.Duration, share float64) func() Server {
	return func() Server {
		return func(at time.Duration, _ string, random *rand.Rand) Reply {
			if at >= 0 && at < length || random.Float64() < share {
				return unavailable
			}
			return ok
		}
	}
}

// NewFlakyServer fails the given share of requests from FaultStart on, at random, as a load
// balancer with dead backends does.
func NewFlakyServer(share float64) func() Server {
	return func() Server {
		return func(at time.Duration, _ string, random *rand.Rand) Reply {
			if at >= 0 && random.Float64() < share {
				return unavailable
			}
			return ok
		}
	}
}

// NewTailLatencyServer takes a second longer over the given share of requests.
func NewTailLatencyServer(share float64) func() Server {
	return func() Server {
		return func(_ time.Duration, _ string, random *rand.Rand) Reply {
			if random.Float64() < share {
				return Reply{Status: http.StatusOK, Delay: time.Second}
			}
			return ok
		}
	}
}

// NewRateLimitedServer is a token bucket that rejects with 429 and Retry-After: 1.
func NewRateLimitedServer(rate, burst float64) func() Server {
	return NewTokenBucketServer(rate, burst, Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}})
}

// NewTokenBucketServer is a token bucket that returns rejection when it is empty.
func NewTokenBucketServer(rate, burst float64, rejection Reply) func() Server {
	return func() Server {
		tokens, last := burst, -FaultStart
		return func(at time.Duration, _ string, _ *rand.Rand) Reply {
			tokens, last = min(tokens+(at-last).Seconds()*rate, burst), at
			if tokens < 1 {
				return rejection
			}
			tokens--
			return ok
		}
	}
}

// A Worker serves requests in order of arrival, whether or not the client is
// still waiting, and is ten times slower for a period from FaultStart.
type Worker struct {
	Capacity   float64 // requests a second
	SlowPeriod time.Duration
	// ShedPast, if set, is the wait past which a request is rejected.
	ShedPast time.Duration
	// ShedAtOnce sends the rejection on arrival, and not when the request leaves the queue.
	ShedAtOnce bool
	ShedStatus int     // 0 means 503
	ShedCost   float64 // as a share of a request's cost; 0 means half
	// Extra is the most that a success takes on top of its time at the
	// worker. Each takes all of it, or with Scatter a random part.
	Extra       time.Duration
	RandomExtra bool
}

// Server starts the worker with an empty queue.
func (w Worker) Server() Server {
	free := -FaultStart
	return func(at time.Duration, _ string, random *rand.Rand) Reply {
		start, cost := max(at, free), time.Duration(float64(time.Second)/w.Capacity)
		if start >= 0 && start < w.SlowPeriod {
			cost *= 10
		}
		if w.ShedPast > 0 && start-at > w.ShedPast {
			free = start + clock.Scale(cost, cmp.Or(w.ShedCost, 0.5))
			rejection := Reply{Status: cmp.Or(w.ShedStatus, http.StatusServiceUnavailable)}
			if !w.ShedAtOnce {
				rejection.Delay = free - at
			}
			return rejection
		}
		free = start + cost
		extra := w.Extra
		if w.RandomExtra {
			extra = clock.Scale(extra, random.Float64())
		}
		return Reply{Status: http.StatusOK, Delay: free - at + extra}
	}
}

// addGateway returns 504 for a server that takes longer than limit.
func addGateway(server func() Server, limit time.Duration) func() Server {
	return func() Server {
		serve := server()
		return func(at time.Duration, path string, random *rand.Rand) Reply {
			if reply := serve(at, path, random); reply.Delay <= limit {
				return reply
			}
			return Reply{Status: http.StatusGatewayTimeout, Delay: limit}
		}
	}
}
