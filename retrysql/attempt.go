package retrysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"
)

// driverGracePeriod is how long a COMMIT or ROLLBACK may go on after the context has ended,
// before the driver is told to give up on it.
const driverGracePeriod = 100 * time.Millisecond

// runAttempt runs fn in one transaction.
//
// The transaction does not use ctx directly. If it did, database/sql would roll
// back when ctx ends, and leave sql.ErrTxDone just as a Commit by fn does. The
// first is safe to retry and the second is not. To tell them apart, the
// transaction gets a context of its own, and attempt does the rolling back.
func runAttempt(ctx context.Context, db *sql.DB, opts *sql.TxOptions, fn func(context.Context, *sql.Tx) error) error {
	txCtx, cancelTx := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelTx()

	stopWatching := context.AfterFunc(ctx, cancelTx)
	tx, err := beginTransaction(txCtx, db, opts)
	contextIsLive := stopWatching()
	if !contextIsLive {
		if err == nil {
			tx.close()
		}
		return &interruptedError{ctx.Err()}
	}
	if err != nil {
		return markInterruptedIf(isUnavailable(err), err)
	}

	stopWatching = context.AfterFunc(ctx, func() {
		time.AfterFunc(driverGracePeriod, cancelTx)
		_ = tx.rollback()
	})
	defer stopWatching()
	defer tx.close()

	err = fn(ctx, tx.Tx)
	err = tx.savepointCheck.check(ctx, tx.Tx, err)
	if err == nil && ctx.Err() == nil {
		err = tx.commit()
		if err != sql.ErrTxDone {
			return classifyCommit(ctx, err)
		}
		err = nil // No COMMIT was sent. The rollback will show who ended the transaction.
	}
	return classifyRollback(ctx, cmp.Or(err, ctx.Err()), tx.rollback())
}

// classifyRollback returns the error of an attempt that failed with err before
// Tx sent COMMIT. A nil err means that the function succeeded, but had ended
// the transaction itself.
func classifyRollback(ctx context.Context, err, rollbackErr error) error {
	if rollbackErr == sql.ErrTxDone {
		return newEndedEarlyError(errEndedByFunc, err)
	}
	if hasNoTransactionText(rollbackErr) { // any later statement has committed by itself
		return newEndedEarlyError(errEndedOnServer, err)
	}
	// A network error may come from the function's other I/O, such as an HTTP
	// call. It is the database's only if the rollback failed too.
	lost := isConnectionLost(err) || rollbackErr != nil && isNetworkError(err)
	return markInterruptedIf(lost || ctx.Err() != nil && isCausedByCancellation(err), err)
}

// isCausedByCancellation reports whether err is one that the end of the context can cause.
func isCausedByCancellation(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, sql.ErrTxDone) || isNetworkError(err) ||
		findErrorCode(err).state == pgQueryCanceled
}

// interruptedError tells [Transient] two things that the error it wraps does
// not show: the failure is temporary, and it came before COMMIT.
type interruptedError struct{ error }

func (e *interruptedError) Unwrap() error { return e.error }

// SafeToRetry overrides what pgx says of one statement, since the transaction was not committed.
func (*interruptedError) SafeToRetry() bool { return true }

func markInterruptedIf(interrupted bool, err error) error {
	if interrupted {
		return &interruptedError{err}
	}
	return err
}
