package hoststate

// An Outcome is what one attempt showed about its host. It is computed once for each
// attempt, and the budget, the limiters and the health state all read it.
type Outcome uint8

// The outcomes of an attempt.
const (
	// Canceled shows nothing about the host: the caller canceled, the request was
	// invalid, or the error is one that no retry would change.
	Canceled Outcome = iota
	// Success is any response that a working host gives, a 404 included.
	Success
	// RateLimited is a 429, or another 4xx with a server-requested delay.
	RateLimited
	// Unavailable is a 503, which a limiter and an outage both send.
	Unavailable
	// Timeout is a 504, an attempt timeout, or the caller's deadline. The host may
	// still be doing the work.
	Timeout
	// Failure is any other network error or server error.
	Failure
)

// IsError reports whether the host failed, as it has not when it applies a rate limit.
func (o Outcome) IsError() bool { return o == Unavailable || o == Timeout || o == Failure }
