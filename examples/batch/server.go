package main

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

const requestsPerSecond = 50

// A rateLimitedServer allows requestsPerSecond in each fixed window, and reports the remaining quota in its headers.
type rateLimitedServer struct {
	mu        sync.Mutex
	resetTime time.Time
	remaining int
}

func (s *rateLimitedServer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	remaining, reset, allowed := s.takePermit()
	w.Header().Set("X-RateLimit-Limit", strconv.Itoa(requestsPerSecond))
	w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(remaining))
	w.Header().Set("X-RateLimit-Reset-After", strconv.FormatFloat(reset.Seconds(), 'f', 3, 64))
	if !allowed {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	time.Sleep(20 * time.Millisecond)
}

func (s *rateLimitedServer) takePermit() (remaining int, reset time.Duration, allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if !now.Before(s.resetTime) {
		s.resetTime = now.Add(time.Second)
		s.remaining = requestsPerSecond
	}
	allowed = s.remaining > 0
	if allowed {
		s.remaining--
	}
	return s.remaining, s.resetTime.Sub(now), allowed
}
