package retryhttp

import (
	"context"
	"time"

	"github.com/retryhttp/retryhttp/internal/callctx"
	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/health"
)

// Do calls fn until it returns nil, by the same decision and options as a
// [Transport], but with no budget. It retries what [Transient] or [RetryIf]
// accepts, except an error that is [Permanent] or that a Transport has given
// up on. Fn may return [RetryAfter] to ask for a longer wait.
//
// If fn sends a write through a Transport or retrysql.Tx, with the context that it is
// given, and the write may have been applied, fn is not run again unless the request
// or the Do is Idempotent(true). The same holds if a database driver's error says, as
// pgx's SafeToRetry does, that its statement may have been run. Do cannot see anything
// else that fn does, so the rest must be safe to repeat. pgx does not mark a lost connection,
// so give a function that uses it RetryIf(retrysql.Transient).
//
// Fn's context carries [AttemptNumber] and any [AttemptTimeout]. Fn is not
// called once ctx has ended, and a panic in it passes through.
//
// A first error that is not worth retrying is returned as it is, and any other
// in an [*Error].
func Do(ctx context.Context, fn func(context.Context) error, opts ...Option) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p := defaultPolicy.derivePolicy(opts)
	writeLog := &callctx.WriteLog{Outer: callctx.GetWriteLog(ctx), Repeatable: p.idempotent == declaredIdempotent}
	retry := newRetryState(p, clock.Caller{Context: ctx}, 0)
	for {
		retry.recordAttempt()
		err := runWithTimeout(callctx.WithRun(ctx, retry.attempts, writeLog), fn, p.attemptTimeout)
		if err == nil {
			break
		}
		result := classifyFuncResult(p, Attempt{Number: retry.attempts, Err: err}, writeLog)
		plan := health.NewRetryPlan(result.delay.getLongest())
		decision := retry.decideRetry(&result, plan, time.Now())
		if !decision.stop {
			decision = retry.sleepBeforeRetry(&result, decision, time.Now())
		}
		if decision.stop {
			return retry.reportStop(&result, decision)
		}
		retry.emitEvent(EventSend, decision.reason, &result, 0)
		writeLog.StartNextRun()
	}
	if retry.attempts > 1 {
		retry.emitEvent(EventSaved, "", &attemptResult{Attempt: Attempt{Number: retry.attempts}}, 0)
	}
	return nil
}

// classifyFuncResult returns the result of a failed run. Do stops whenever a Transport inside
// gave up. The exception is one that made no retry, if Do is Idempotent(true).
func classifyFuncResult(p *policy, a Attempt, writeLog *callctx.WriteLog) attemptResult {
	gaveUp, retried := findNestedGiveUp(a, nil)
	result := attemptResult{
		Attempt:        a,
		transient:      p.isTransient(a),
		alreadyRetried: retried || gaveUp && !writeLog.Repeatable,
		maybeApplied:   writeLog.MayHaveWritten() || !writeLog.Repeatable && classify.IsUnsafeToRetry(a.Err),
	}
	result.delay = p.readServerDelay(&result)
	return result
}

// DoValue is [Do] for a function with a result. With an error it returns the
// zero value.
func DoValue[T any](ctx context.Context, fn func(context.Context) (T, error), opts ...Option) (T, error) {
	var result T
	err := Do(ctx, func(ctx context.Context) error {
		value, err := fn(ctx)
		if err == nil {
			result = value
		}
		return err
	}, opts...)
	return result, err
}

func runWithTimeout(ctx context.Context, fn func(context.Context) error, timeout time.Duration) error {
	if timeout <= 0 {
		return fn(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return fn(ctx)
}
