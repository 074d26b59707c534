package retryhttp

import (
	"errors"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/classify"
)

var errNewIdempotencyKey = errors.New("an earlier run of the function given to Do may have applied this write " +
	"under another idempotency key; if its keys are stable, give Do Idempotent(true)")

// A writeState is what a call knows about whether the server has applied its request.
type writeState struct {
	isWrite            bool  // the request is not safe to repeat
	unrejectedAttempts int   // that are not known to have been rejected
	ambiguousErr       error // the first failure that may have hidden a change

	// Inside Do, a request that changes something is added to Do's write log.
	log      *callctx.WriteLog // nil if it was not
	logEntry callctx.Write
	// isConditional says that the entry stays only if the function cannot know the outcome.
	isConditional bool
	outcomeKnown  bool // the last attempt got a response that is no server error
}

// isSafeToRepeat reports whether req may reach the server twice.
func (p *policy) isSafeToRepeat(req *http.Request) bool {
	if p.idempotent != idempotencyUnset {
		return p.idempotent == declaredIdempotent
	}
	return classify.HasIdempotentMethod(req) || hasIdempotencyKey(req)
}

func hasIdempotencyKey(req *http.Request) bool {
	_, found := classify.GetIdempotencyKey(req)
	return found
}

func (w *writeState) recordAttempt() {
	w.unrejectedAttempts++
	w.outcomeKnown = false
}

func (w *writeState) recordResult(result *attemptResult) {
	w.outcomeKnown = result.Response != nil && result.Response.StatusCode < 500
}

// recordFailure records whether a failed attempt of req may have changed something, and
// reports whether repeating it could apply a write twice.
func (w *writeState) recordFailure(p *policy, req *http.Request, result *attemptResult) (maybeApplied bool) {
	switch {
	case classify.IsReadOnly(req) && !w.isWrite: // it changes nothing
	case w.wasSentOnce(req, result) && (w.wasRejected(req, result) || p.notApplied != nil && p.notApplied(result.Attempt)):
		w.unrejectedAttempts--
	case w.isWrite:
		return true
	case w.ambiguousErr == nil && result.transient && !result.isConflict():
		w.ambiguousErr = result.toError()
	}
	// A retry would also repeat any write that middleware below made of its own. But if the
	// response is that write's, the middleware only rewrote our request.
	return result.state != nil && result.state.description.NestedWriteFailed.Load() && callctx.FindGiveUp(result.Response) == nil
}

// wasSentOnce is false if result may be about a later send than the attempt's first, and so
// cannot show that the attempt was not applied. net/http resends a request that has a key.
func (w *writeState) wasSentOnce(req *http.Request, result *attemptResult) bool {
	isLoggedByKey := w.log != nil && w.logEntry.Key != ""
	return !classify.WasRedirected(req, result.Response) && (!isLoggedByKey || !result.state.WasResent())
}

// wasRejected reports whether there is evidence that the attempt was not applied.
func (w *writeState) wasRejected(req *http.Request, result *attemptResult) bool {
	switch {
	case result.Response != nil:
		return classify.IsRejection(req, result.Response, result.transient)
	case w.isWrite || w.log != nil:
		return result.state.WasNeverSent(result.Err)
	default: // no other attempt is traced
		return classify.IsConnectFailure(result.Err) || classify.IsUnprocessed(result.Err)
	}
}

// mayOverlapEarlierAttempt reports whether a 409 would mean that the server is still running
// an earlier attempt with the idempotency key of req.
func (w *writeState) mayOverlapEarlierAttempt(req *http.Request) bool {
	return w.ambiguousErr != nil && hasIdempotencyKey(req)
}

// isAmbiguousConflict reports a 409 or 412 that an earlier attempt, whose response was lost, may have
// caused. A caller who got it would conclude that its change had failed, and make it again.
func (w *writeState) isAmbiguousConflict(result *attemptResult) bool {
	return w.ambiguousErr != nil && result.isConflict()
}

// addToWriteLog tells the Do that owns log, which may be nil, about a request that it must
// not repeat freely. It returns a stop if sending req would be such a repeat.
func (w *writeState) addToWriteLog(p *policy, req *http.Request, log *callctx.WriteLog) (stop *retryDecision) {
	switch {
	case log == nil || p.idempotent == declaredIdempotent:
		return nil
	case w.isWrite: // its entry is the zero Write
	case classify.HasIdempotentMethod(req):
		// A function that ran again would read the resource again, and change it a second time.
		w.isConditional = classify.IsConditional(req)
		if !w.isConditional {
			return nil
		}
	default:
		key, _ := classify.GetIdempotencyKey(req)
		if key == "" || req.URL == nil {
			return nil
		}
		// The query is left out, as it may hold a time or a signature.
		w.logEntry = callctx.Write{Target: req.Method + " " + req.URL.Host + req.URL.Path, Key: key}
	}
	allowed := log.AddWrite(w.logEntry)
	if !allowed {
		return &retryDecision{stop: true, reason: ReasonNotIdempotent, err: errNewIdempotencyKey}
	}
	w.log = log
	return nil
}

// settleWriteLog removes the call's entry if running the function again would be safe.
func (w *writeState) settleWriteLog() {
	if w.log != nil && (w.unrejectedAttempts == 0 || w.isConditional && w.outcomeKnown) {
		w.log.RemoveWrite(w.logEntry)
	}
}
