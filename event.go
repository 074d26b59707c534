package retryhttp

import (
	"context"
	"time"

	"github.com/retryhttp/retryhttp/internal/health"
)

// An Event reports one step that the library took for a call that failed, was slow
// or was queued. A call that succeeds at once has none, unless it changes an origin's health.
type Event struct {
	Kind   EventKind
	Reason Reason
	// Attempt is the attempt that failed or, for a hedge, is slow. Observers
	// must not change it or read its bodies.
	Attempt
	// Host is where that attempt went, which [Failover] may have changed from the
	// host of its Request. It is empty for [Do].
	Host string
	// Delay is the wait that Kind describes. For a stop it is the wait that
	// was refused, if there was one.
	Delay time.Duration
	// Context is the caller's, for tracing.
	Context context.Context
}

// An EventKind says which step an [Event] reports.
type EventKind string

// The kinds of [Event] that [Observe] and [Watch] report.
const (
	EventRetry  EventKind = "retry"  // a wait of Delay begins, before another attempt
	EventResume EventKind = "resume" // a wait of Delay begins, before a broken download is reopened
	EventQueue  EventKind = "queue"  // an attempt has waited Delay for a permit
	EventHedge  EventKind = "hedge"  // another copy is sent, after Delay without a response
	EventStop   EventKind = "stop"   // the call, or the reading of its response, ends in failure
)

// The further kinds of [Event] that only [Watch] reports.
const (
	EventWait    EventKind = "wait"    // a call begins to wait: for a backoff, a server-requested delay or a permit
	EventWake    EventKind = "wake"    // that wait is over after Delay, however it ended
	EventSend    EventKind = "send"    // a retry or a resume is sent, its waits being over
	EventSaved   EventKind = "saved"   // a call or a download has succeeded thanks to a retry
	EventEject   EventKind = "eject"   // [Failover] or [UseCircuitBreaker] stops using Host, except for probes
	EventRestore EventKind = "restore" // Host is used again
)

// A Reason explains an [Event] or an [Error]. The set is small and fixed, so
// it suits a metric's label.
type Reason string

// The reasons for a wait or a hedge.
const (
	ReasonBackoff Reason = "backoff" // the backoff set the wait
	ReasonHint    Reason = "hint"    // the server, [WaitFor] or [RetryAfter] asked for longer
	ReasonPace    Reason = "pace"    // [Pace] is keeping to a rate limit
	ReasonSlow    Reason = "slow"    // the first copy has no response yet
)

// The reasons for a stop.
const (
	ReasonNotTransient   Reason = "not_transient"       // another attempt would fail the same way
	ReasonAlreadyRetried Reason = "already_retried"     // a Transport further down gave up on it
	ReasonCanceled       Reason = "canceled"            // the caller's context or Client.Timeout ended
	ReasonNotIdempotent  Reason = "not_idempotent"      // a write that the server may have applied
	ReasonNotReplayable  Reason = "body_not_replayable" // too large to keep, changed, or it cannot be opened again
	ReasonOutcomeUnknown Reason = "outcome_unknown"     // a retry met a conflict that an earlier attempt may have caused
	ReasonMaxAttempts    Reason = "max_attempts"        // see [MaxAttempts]
	ReasonMaxElapsed     Reason = "max_elapsed"         // the wait would pass [MaxElapsed]
	ReasonDeadline       Reason = "deadline"            // the caller's deadline leaves no time for a retry
	ReasonBudget         Reason = "budget"              // see [Budget]; also a reason for a wait
	ReasonNotResumable   Reason = "not_resumable"       // a response body broke, and the same bytes cannot be fetched again
	ReasonOverloaded     Reason = "overloaded"          // see [LimitConcurrency]; also a reason for a wait
	ReasonCircuitOpen    Reason = "circuit_open"        // see [UseCircuitBreaker]
	ReasonPrepareFailed  Reason = "prepare_failed"      // [PrepareRetry] returned an error, or a URL that is not allowed
)

// A subscriber is one use of Observe or Watch.
type subscriber struct {
	handleEvent func(Event)
	allKinds    bool
}

// isObserved reports whether Observe reports events of kind k.
func (k EventKind) isObserved() bool {
	return k == EventRetry || k == EventResume || k == EventQueue || k == EventHedge || k == EventStop
}

// emitEvent sends an event about result to the logger and the subscribers.
func (s *retryState) emitEvent(kind EventKind, reason Reason, result *attemptResult, delay time.Duration) {
	p := s.policy
	if p.logger == nil && p.subscribers == nil {
		return
	}
	event := Event{Kind: kind, Reason: reason, Attempt: result.Attempt, Host: result.endpoint.Host, Delay: delay, Context: s.caller.Context}
	if p.logger != nil {
		logEvent(p.logger, &event)
	}
	p.subscribers.visitOldestFirst(0, func(receiver subscriber) {
		if receiver.allKinds || kind.isObserved() {
			receiver.handleEvent(event)
		}
	})
}

// reportRecovery reports a call or a download that a retry saved.
func (c *call) reportRecovery(result *attemptResult) {
	c.transport.counters.recoveries.Add(1)
	c.retry.emitEvent(EventSaved, "", result, 0)
}

// reportOriginChange reports an ejection or its end, if the call's options act on it.
func (c *call) reportOriginChange(change health.Change, result *attemptResult) {
	switch {
	case !c.picker.HasOtherOrigins() && !c.policy.circuitBreaker:
	case change == health.WasEjected:
		c.retry.emitEvent(EventEject, "", result, 0)
	case change == health.WasRestored:
		c.retry.emitEvent(EventRestore, "", result, 0)
	}
}
