package retryhttp

import (
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/internal/health"
)

// MaxAttempts limits the attempts of a call, the first included. One or less turns
// off retries, and with them resuming. The default is 6, but a call may make more
// while it waits behind a rate limit that is admitting other calls.
func MaxAttempts(n int) Option {
	return func(p *policy) { p.maxAttempts, p.attemptsSet = n, true }
}

// MaxElapsed limits how long a call continues after its first failure: no wait begins
// that would end later. It does not interrupt an attempt. Zero or less leaves no time
// to retry. The default is 2 minutes, and is extended as that of [MaxAttempts] is.
func MaxElapsed(d time.Duration) Option {
	return func(p *policy) { p.maxElapsed, p.elapsedSet = max(d, 0), true }
}

// Backoff sets the waits between attempts, used exactly as given unless the server asks
// for longer. The default is 30 to 60 ms, growing 3.8-fold each time up to 30 s.
func Backoff(s backoff.Strategy) Option {
	if s == nil {
		return nil
	}
	delays := s()
	return func(p *policy) { p.backoff, p.backoffSet = delays, true }
}

// AttemptTimeout fails an attempt that has no response headers d after it began, or after
// its upload last made progress. It does not apply to an upgraded connection, or to a
// response body unless [BufferResponse] is reading it. For [Do] it is a deadline on the
// function's context. Zero or less, the default, means none.
func AttemptTimeout(d time.Duration) Option {
	return func(p *policy) { p.attemptTimeout = max(d, 0) }
}

// StallTimeout ends a transfer that makes no progress for d: a Read of the response that
// delivers nothing, or an upload of which the server takes nothing. The download is then
// resumed, or the attempt retried, if that is possible. Zero or less, the default, means no limit.
func StallTimeout(d time.Duration) Option {
	return func(p *policy) { p.stallTimeout = max(d, 0) }
}

// RetryOnStatus adds status codes to those that are retried, under the default rule or
// [RetryIf]. Uses add up. It cannot repeat a write that may have been applied.
func RetryOnStatus(codes ...int) Option {
	codes = slices.Clone(codes)
	return func(p *policy) {
		for _, code := range codes {
			p.retryStatuses = p.retryStatuses.appendItem(code)
		}
	}
}

// RetryIf sets the rule for which results are worth another attempt. To add to the
// default rule, call [Transient] from yours:
//
//	retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
//		return retryhttp.Transient(a) || bytes.Contains(a.Peek(512), []byte("try again"))
//	})
//
// A rule that does not call it replaces it, so RetryIf(Status(404)) stops retrying 503.
// To add a status, use [RetryOnStatus].
//
// The rule sees every response but an upgrade, successes too, and every error but a
// [Permanent] one or the request body's own. To look at a body it must use [Attempt.Peek].
// It cannot repeat a write that may have been applied. That takes [NotApplied] or [Idempotent].
func RetryIf(rule func(Attempt) bool) Option {
	if rule == nil {
		return nil
	}
	return func(p *policy) { p.retryIf = rule }
}

// Idempotent says whether a request is safe to repeat, whatever its method and
// headers. True repeats it after every transient failure. False treats it as a
// write, repeated only on evidence that the server did not apply it.
//
// For [Do], true says that the function is safe to repeat even if it has sent a write.
func Idempotent(safe bool) Option {
	declared := declaredNotIdempotent
	if safe {
		declared = declaredIdempotent
	}
	return func(p *policy) { p.idempotent = declared }
}

// NotApplied adds to the results which show that a write was not applied, and so
// may be repeated. For a server whose 503 always comes before any work is done:
//
//	retryhttp.NotApplied(retryhttp.Status(503))
//
// It does not make a result transient; see [RetryIf]. It replaces any earlier rule.
func NotApplied(rule func(Attempt) bool) Option {
	if rule == nil {
		return nil
	}
	return func(p *policy) { p.notApplied = rule }
}

// WaitFor lets a rule ask for a wait before an attempt is retried, as a server
// does with Retry-After. The longest of the rule's wait, the server's and the
// backoff is used, so zero asks for nothing.
func WaitFor(rule func(Attempt) time.Duration) Option {
	if rule == nil {
		return nil
	}
	return func(p *policy) { p.waitFor = rule }
}

// PrepareRetry calls prepare after the wait and before each retry or resume. Next is that
// retry's own copy of the request, without its body. Prepare may change its URL, Host and
// Header, and the changes do not carry over to the following retry. Previous is the attempt
// that failed. An error ends the call with an [*Error] that wraps it. It replaces any
// earlier function, and does not apply to [Do]. Changing the idempotency key is an error.
//
// A changed URL follows the rules of [Failover]: the request keeps its headers, so the new
// host is trusted with its credentials, and changing https to http is an error. A request
// that prepare makes with next.Context() gets a single attempt.
func PrepareRetry(prepare func(next *http.Request, previous Attempt) error) Option {
	if prepare == nil {
		return nil
	}
	return func(p *policy) { p.prepareRetry = prepare }
}

// When applies opts to the requests that match accepts, so that one shared client
// can treat hosts or routes differently. They rank above the transport's other
// options and below those of [WithPolicy]. If several match, the last wins.
//
// Match is called once for each call, with the caller's request, and must not read its body.
func When(match func(*http.Request) bool, opts ...Option) Option {
	if match == nil {
		return nil
	}
	rule := whenRule{match, slices.Clone(opts)}
	return func(p *policy) { p.whenRules = p.whenRules.appendItem(rule) }
}

// BufferLimit is how much is kept for replay of a request body that can be read
// only once. A longer body is still sent whole, but is not retried once more than
// that has been read. The default is 8 MiB, or 16 GiB with [SpillTo]. Less than
// zero means zero.
//
// Such bodies also share 96 MiB of memory in the whole process, and a large one
// that finds none left is not retried. A limit above 8 MiB is exempt from that.
func BufferLimit(bytes int64) Option {
	return func(p *policy) { p.bufferLimit, p.bufferLimitSet = max(bytes, 0), true }
}

// SpillTo keeps a request body that can be read only once in a file in dir, once
// it passes 1 MiB and up to [BufferLimit]. Empty means the temporary directory. The
// file is private, and is deleted when the upload ends or the process does. If it
// cannot be written, the body is still sent but is not retried.
func SpillTo(dir string) Option {
	return func(p *policy) { p.spillDirectory = &dir }
}

// BufferResponse reads a successful response of up to the given size inside the
// attempt, for a request that is safe to repeat. A body that breaks is then an
// ordinary failure, which is retried even if the next response differs. A larger
// response, or a live stream, is read as usual. Zero or less, the default, means off.
func BufferResponse(bytes int64) Option {
	return func(p *policy) { p.bufferResponse = max(bytes, 0) }
}

// Resume turns the resuming of broken downloads on, as it is by default, or off. It applies
// to the successful response of a GET that is safe to repeat, if that has a validator: an
// ETag, a Last-Modified that is old enough, or a digest or version header. MaxAttempts(1)
// turns it off too.
func Resume(on bool) Option {
	return func(p *policy) { p.resume = on }
}

// ResumeWithoutValidator declares that the content is static, so that a download with no
// validator is resumed too, by range where the server offers ranges. It is off by default.
// Do not use it for a stream, a queue or a page that changes: only part of the second
// response can be compared with the first.
func ResumeWithoutValidator(on bool) Option {
	return func(p *policy) { p.resumeWithoutValidator = on }
}

// Budget turns the retry budget on, as it is by default, or off. When many calls to a host
// are failing, the budget queues their retries, and the host's successes release them.
func Budget(on bool) Option {
	return func(p *policy) { p.budget = on }
}

// Pace limits attempts, first ones too, to what the server's rate limit allows. It counts
// down from the server's rate-limit headers, or else learns the rate or the concurrency
// from its rejections. A host that shows no limit is not delayed.
//
// Queued calls are sent oldest first. One whose permit would come after its deadline, or
// after a [MaxElapsed] that you set, fails at once. With neither, it waits for as long as
// other calls are admitted, or for a reset that is up to an hour away. A reset that is
// distant, or too late for a call, is first verified by a few probes.
//
// Pace is off by default, and does not apply to [Do].
func Pace(on bool) Option {
	return func(p *policy) { p.pace = on }
}

// PaceKey tells [Pace] which requests share a limit: those for which key returns
// the same text. By default they are those with the same origin, credentials and
// bucket, if the server names one as GitHub and Discord do.
// Only a hash is kept. Nil changes nothing.
func PaceKey(key func(*http.Request) string) Option {
	if key == nil {
		return nil
	}
	return func(p *policy) { p.paceKey = key }
}

// LimitConcurrency limits the attempts in flight to a host that is overloaded, as its timeouts or
// 503s show. The limit adapts so that responses take under half of the calls' timeout, which is
// their deadline or [AttemptTimeout]. An excess call queues for up to a third of its timeout, and
// 5 s at most, and then fails unsent with [ReasonOverloaded]. A host that is only slow or flaky is
// not limited. It is off by default.
func LimitConcurrency(on bool) Option {
	return func(p *policy) { p.limitConcurrency = on }
}

// UseCircuitBreaker fails new calls unsent, with [ReasonCircuitOpen], while their origin is
// down or inside its Retry-After, except for probes. A call that is retrying stops with its
// last result. An origin is down after 5 failures in a row, or up to 20 if it often fails,
// and one success ends that. With [Failover], calls fail only if that is so of every origin.
// It is off by default.
func UseCircuitBreaker(on bool) Option {
	return func(p *policy) { p.circuitBreaker = on }
}

// Failover declares a group of origins, such as "https://eu.example", that serve the same
// content. A request to one of them goes there unless that origin is failing, slow or inside
// its Retry-After. A retry goes to the next in order with no wait. Each use declares one group.
//
// The request keeps its headers, so every origin listed is trusted with its
// credentials. An https request never goes to an http origin. If an origin does
// not parse, every call fails with an error that says so.
func Failover(origins ...string) Option {
	group := health.ParseGroup(origins)
	return func(p *policy) { p.groups = p.groups.appendItem(group) }
}

// HedgeSlowRequests is [HedgeAfter] with no delay to choose. It hedges any attempt, retries too,
// that has taken twice as long as its route usually does, or a third of the time until the caller's
// deadline. Up to three copies run at once. It also shortens the default backoff, so that the remaining
// attempts fit before the deadline. It is off by default. The last hedge option given wins.
func HedgeSlowRequests(on bool) Option {
	return func(p *policy) { p.hedge = hedgePolicy{adaptive: on} }
}

// HedgeAfter sends a second copy of a request that has no response after d, and takes the
// first good response. It applies to read-only methods and to Idempotent(true), with no body
// or with GetBody. Hedges add at most about a tenth to the requests to a host, and stop while
// it is failing. Zero or less, the default, turns hedging off. The last hedge option given wins.
func HedgeAfter(d time.Duration) Option {
	return func(p *policy) { p.hedge = hedgePolicy{delay: max(d, 0)} }
}

// HedgeAtQuantile is [HedgeAfter] with a learned delay: the quantile q, such
// as 0.95, of the host's recent latencies. Hedging begins once 20 are known.
// Zero or less turns it off; more than 1 means 1. The last hedge option given wins.
func HedgeAtQuantile(q float64) Option {
	var hedge hedgePolicy
	if q > 0 {
		hedge.quantile = min(q, 1)
	}
	return func(p *policy) { p.hedge = hedge }
}

// Logger logs each retry, resume, hedge, queued first attempt and restored origin at Info. It logs
// giving up and each ejected origin at Warn. A queued retry, a cancellation and a failure that was
// never worth retrying are at Debug. Records name the method and host, never the path, query,
// userinfo, headers or body. Nil, the default, is silent.
func Logger(l *slog.Logger) Option {
	return func(p *policy) { p.logger = l }
}

// Observe calls fn with each [Event] of a retry, resume, queue, hedge or stop. It runs on the
// goroutine of the call or of the Read that causes the event, so fn must be quick and safe for
// concurrent use. Observers add up, and run in the order given.
func Observe(fn func(Event)) Option { return addSubscriber(subscriber{handleEvent: fn}) }

// Watch is [Observe] for every kind of event. The further kinds show how many calls are waiting
// now, how many retries were sent, how many calls they saved, and which origins are ejected.
func Watch(fn func(Event)) Option { return addSubscriber(subscriber{handleEvent: fn, allKinds: true}) }

func addSubscriber(s subscriber) Option {
	if s.handleEvent == nil {
		return nil
	}
	return func(p *policy) { p.subscribers = p.subscribers.appendItem(s) }
}
