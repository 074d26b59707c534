package ratelimit

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/admission"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const (
	// A request is guessed to cost these tokens. Only the proportions matter, as the price is learned.
	bytesPerToken, tokensPerCall = 4, 16
	// A call that is rejected this often, just after others were accepted, may never be accepted.
	maxOvertakenCount = 20
	// A limit is advancing if it admitted a call within a window of a minute, and a little more.
	advanceMemory = 70 * time.Second
)

// A Session is one call's use of a Registry. Each attempt needs a permit, from TryAcquire or
// else Acquire, and is followed by RecordResult. End must be called on every path. The zero
// value is ready for SelectOrigin. It is for one goroutine.
type Session struct {
	registry  *Registry
	req       *http.Request
	key       hoststate.Key // without the credential and the bucket
	customKey bool

	limiter *limiter // nil unless the key has an active limit
	bucket  bucket   // that limiter is for
	waiter  *waiter  // nil until the call has had a limiter
}

// SelectOrigin makes the next attempt share a limit with those to origin that have the credential of req.
func (s *Session) SelectOrigin(registry *Registry, req *http.Request, origin hoststate.Key) {
	s.registry, s.req, s.key = registry, req, origin
}

// SelectCustomKey makes the next attempt share a limit with those that have the same origin,
// which may be zero, and name. Buckets do not divide that limit.
func (s *Session) SelectCustomKey(registry *Registry, req *http.Request, origin hoststate.Key, name string) {
	s.SelectOrigin(registry, req, origin)
	s.key.Partition = maphash.String(hashSeed, name)
	s.customKey = true
}

// IsSelected reports whether the call has a key.
func (s *Session) IsSelected() bool { return s.registry != nil }

// IsLimited reports whether the call has a key with an active limit.
func (s *Session) IsLimited() bool {
	if s.limiter != nil || !s.IsSelected() {
		return s.limiter != nil
	}
	found, _ := s.findLimiter()
	return found != nil
}

// HasDisprovedQuota reports whether the call's key has a quota whose headers have proved wrong.
func (s *Session) HasDisprovedQuota() (disproved bool) {
	if found, _ := s.findLimiter(); found != nil {
		found.controller.Inspect(func() { disproved = found.state.hasDisprovedQuota() })
	}
	return disproved
}

func (s *Session) computeKey(named bucket) hoststate.Key {
	key := s.key
	if !s.customKey {
		key.Partition = httpmsg.HashCredentials(s.req) + named.computePartition(s.req)
	}
	return key
}

// findLimiter returns the limiter of the request's predicted bucket, or nil if it has no active limit.
func (s *Session) findLimiter() (found *limiter, predicted bucket) {
	if s.registry.table.IsEmpty() {
		return nil, predicted
	}
	found = s.registry.table.Find(s.computeKey(bucket{}))
	if found != nil {
		found.controller.Inspect(func() { predicted = found.buckets.findBucket(s.req) })
	}
	if predicted != (bucket{}) {
		found = s.registry.table.Find(s.computeKey(predicted))
	}
	if found == nil || !found.HasPendingReset(time.Now()) {
		return nil, predicted
	}
	return found, predicted
}

func (s *Session) joinLimiter(l *limiter) {
	s.limiter = l
	if l != nil && s.waiter == nil {
		tokens := float64(max(s.req.ContentLength, 0)/bytesPerToken + tokensPerCall)
		s.waiter = admission.NewWaiter(time.Now(), request{attempt: attempt{demand: demand{load: load{requests: 1, tokens: tokens}}}})
	}
}

// TryAcquire takes a permit if one is available without waiting.
func (s *Session) TryAcquire() (granted bool) {
	found, predicted := s.findLimiter()
	s.bucket = predicted
	s.joinLimiter(found)
	return found == nil || found.controller.TryAcquire(s.waiter)
}

// WaitLimits say how long a call may wait for a permit.
type WaitLimits struct {
	MaxWait time.Duration
	// StallTimeout limits the time until the next permit is granted to any waiter. It does
	// not depend on the queue length.
	StallTimeout time.Duration
	// MaxResetWait limits the wait for a limit that is admitting nobody.
	MaxResetWait time.Duration
}

// Acquire queues for a permit after TryAcquire has failed. It fails as soon as it knows that the
// permit would come too late. Delay is then how far off it was at least, when the wait began.
func (s *Session) Acquire(caller clock.Caller, limits WaitLimits) (delay time.Duration, granted bool) {
	startTime := time.Now()
	call := &s.waiter.Request
	call.queuedTime = startTime
	call.limits = limits
	call.earliestPermit = startTime
	granted = s.limiter.controller.Acquire(caller, s.waiter, clock.Forever)
	return call.earliestPermit.Sub(startTime), granted
}

// A Result is what came of an attempt, by the user's rules.
type Result struct {
	Origin      hoststate.Key
	Response    *http.Response // nil after an error
	Transient   bool
	ServerDelay time.Duration // that was requested, and not estimated from a quota
	ResetDelay  time.Duration // that was estimated from a spent quota
}

// A Feedback is what a limit made of a Result.
type Feedback struct {
	RateLimited bool // a rate limit rejected the attempt, and the queue will space its retry
	// AdvanceTime is set after such a rejection, to when the limit last admitted a call or has said
	// that it will. It is zero if that was long ago, or if the call may never be accepted.
	AdvanceTime time.Time
	ReopenTime  time.Time // when the server has said that it will accept any request, or zero
}

// RecordResult ends an attempt.
func (s *Session) RecordResult(result Result) (feedback Feedback) {
	var report retryheader.Report
	if result.Response != nil {
		report = retryheader.ReadReport(result.Response, time.Now())
	}
	ended := newResponse(result)
	if named := newBucket(&report); named != (bucket{}) && !s.customKey {
		s.moveToBucket(named)
	}
	if ended.rejected || len(report.Quotas) > 0 {
		s.refreshLimiter()
	}
	if s.limiter == nil {
		return feedback
	}
	s.limiter.controller.Update(func(now time.Time) {
		ended.receiveTime = now
		s.limiter.origin = cmp.Or(result.Origin, s.limiter.origin)
		feedback = s.limiter.state.recordCallResult(&s.waiter.Request, ended, report.Quotas)
	})
	s.limiter = nil
	return feedback
}

// moveToBucket records that the request counted against named, whichever bucket admitted it.
func (s *Session) moveToBucket(named bucket) {
	parent := s.registry.table.GetOrCreate(s.computeKey(bucket{}), time.Now(), newLimiter)
	parent.controller.Update(func(time.Time) { parent.buckets.recordBucket(s.req, named) })
	s.bucket = named
}

// refreshLimiter joins the current limiter of the call's key. If another admitted the attempt, that permit is returned.
func (s *Session) refreshLimiter() {
	current := s.registry.table.GetOrCreate(s.computeKey(s.bucket), time.Now(), newLimiter)
	if current != s.limiter {
		s.End()
		s.joinLimiter(current)
	}
}

// End returns a permit whose attempt has no result.
func (s *Session) End() {
	if s.limiter != nil && s.waiter.Request.tracked {
		s.RecordResult(Result{})
	}
}
