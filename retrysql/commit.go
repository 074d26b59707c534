package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/retryhttp/retryhttp"
)

// ErrCommitUnknown means that the transaction may or may not have been applied:
// COMMIT got no clear reply, or the transaction ended before the function
// returned. Look at the data to find out. An error that matches it with
// [errors.Is] also matches its cause, and is [retryhttp.Permanent].
var ErrCommitUnknown = errors.New("retrysql: commit outcome unknown")

var errEndedByFunc = fmt.Errorf("the function called Commit or Rollback (%w)", sql.ErrTxDone)

func newCommitUnknownError(cause error) error {
	return retryhttp.Permanent(fmt.Errorf("%w: %w", ErrCommitUnknown, cause))
}

// newEndedEarlyError returns the error of an attempt whose transaction ended while the
// function was running. The function's own error, fnErr, may be nil.
func newEndedEarlyError(how, fnErr error) error {
	if fnErr == nil {
		return newCommitUnknownError(how)
	}
	return newCommitUnknownError(fmt.Errorf("%w: %w", how, fnErr))
}

// classifyCommit returns the error of an attempt whose Commit returned err. The
// outcome is unknown unless err proves that nothing was committed.
// driver.ErrBadConn is no proof, because lib/pq returns it for a lost reply.
func classifyCommit(ctx context.Context, err error) error {
	switch {
	case err == nil, findErrorCode(err).provesRollback(), wasNeverSent(err), hasCommitRejectedText(err):
		return err
	case ctx.Err() == nil:
		return newCommitUnknownError(err)
	case errors.Is(err, context.Canceled):
		// The driver saw only the transaction's context, which is always just
		// canceled. The error of ctx says whether a deadline passed.
		return newCommitUnknownError(ctx.Err())
	default:
		return newCommitUnknownError(fmt.Errorf("%w: %w", err, ctx.Err()))
	}
}
