// Package retrysql retries database/sql transactions without applying one
// twice. It knows the errors of PostgreSQL, through pgx and lib/pq, and of
// MySQL and MariaDB, through go-sql-driver/mysql, but imports no driver.
package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/internal/callctx"
)

// When many transactions update one row, the same one can lose many conflicts
// in a row. So there are many attempts, with random waits that keep the transactions
// apart. The waits add up to about 23 s, which also outlasts a restart.
var defaults = []retryhttp.Option{
	retryhttp.MaxAttempts(100),
	retryhttp.Backoff(backoff.FullJitter(backoff.Exponential(2*time.Millisecond, 500*time.Millisecond))),
	retryhttp.RetryIf(Transient),
}

// Tx runs fn in a transaction and commits it. If fn fails, panics or ends its
// goroutine, Tx rolls back. After a failure that [Transient] accepts it starts
// again with a new transaction, so fn's other effects must be safe to repeat.
//
// Fn must return the errors of its statements, wrapped or not, and must leave
// Commit and Rollback to Tx. An error that matches [ErrCommitUnknown] is never
// retried. After any other error, Tx has committed nothing.
//
// Inside [retryhttp.Do], a transaction that is or may be committed counts as a write, unless
// it is read-only. Do then does not run its function again.
//
// On MySQL, a deadlock or a statement such as CREATE TABLE ends the transaction.
// If fn carries on, Tx rolls back its later statements and returns ErrCommitUnknown. It returns
// that too if SQLite has ended the transaction, as ON CONFLICT ROLLBACK does. CockroachDB
// commits before DDL, which Tx cannot detect.
//
// Opts apply on top of RetryIf(Transient), 100 attempts, and random waits of up
// to 2 ms, doubling up to 500 ms. [retryhttp.AttemptTimeout] covers an attempt
// from taking a connection to COMMIT. Errors are as [retryhttp.Do] returns them.
func Tx(ctx context.Context, db *sql.DB, txOpts *sql.TxOptions,
	fn func(context.Context, *sql.Tx) error, opts ...retryhttp.Option,
) error {
	err := retryhttp.Do(ctx, func(ctx context.Context) error {
		return runAttempt(ctx, db, txOpts, fn)
	}, slices.Concat(defaults, opts)...)
	mayHaveCommitted := err == nil || errors.Is(err, ErrCommitUnknown)
	if mayHaveCommitted && (txOpts == nil || !txOpts.ReadOnly) {
		callctx.GetWriteLog(ctx).AddWrite(callctx.Write{})
	}
	if interrupted, ok := err.(*interruptedError); ok { //nolint:errorlint // Tx hides its own wrapper when that is outermost.
		return interrupted.error
	}
	return err
}
