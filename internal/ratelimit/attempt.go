package ratelimit

import (
	"net/http"
	"time"
)

// never is the time of a permit that only a response can bring.
var never = time.Unix(1<<40, 0)

func getLater(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func getEarlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// A load is some attempts, and a guess at their size in tokens.
type load struct{ requests, tokens float64 }

func (a load) add(b load) load           { return load{a.requests + b.requests, a.tokens + b.tokens} }
func (a load) scale(factor float64) load { return load{a.requests * factor, a.tokens * factor} }

// A demand is what one call asks of a limit.
type demand struct {
	load
	minShare float64 // of a token quota that must remain, learned from the call's rejections
}

var smallestDemand = demand{load: load{requests: 1, tokens: 1}}

// An attempt is what a limit noted as it granted a permit.
type attempt struct {
	demand
	tracked       bool // false if it was sent before the limit was known
	sendTime      time.Time
	inFlightCount float64 // this attempt included
	// These say which of the throttle's limits delayed it.
	limitedByRate, limitedByConcurrency bool
}

// A response is what came of an attempt. After an error or a server's failure, it is
// neither accepted nor rejected.
type response struct {
	attempt
	receiveTime time.Time
	accepted    bool
	rejected    bool
	ambiguous   bool // rejected with a 503, which an outage gives too
	retryAfter  time.Duration
}

// newResponse decides whether result is a rejection by a rate limit. A 429 that is not worth
// retrying, such as one for an empty account, says nothing about the rate.
func newResponse(result Result) (r response) {
	if result.Response == nil {
		return r
	}
	switch statusCode := result.Response.StatusCode; {
	case statusCode == http.StatusTooManyRequests, statusCode == http.StatusServiceUnavailable:
		r.rejected = result.Transient
		r.ambiguous = statusCode == http.StatusServiceUnavailable
	case statusCode == http.StatusForbidden: // with a delay, this is how GitHub rejects
		r.rejected = result.ServerDelay > 0 || result.ResetDelay > 0
		r.accepted = !r.rejected
	case statusCode < http.StatusInternalServerError: // GraphQL rejects inside a 200
		r.rejected = result.Transient && result.ResetDelay > 0
		r.accepted = !r.rejected
	}
	if r.rejected {
		r.retryAfter = result.ServerDelay
	}
	return r
}
