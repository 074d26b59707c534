package retrysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/retryhttp/retryhttp"
)

var errEndedOnServer = errors.New("the transaction ended before the function did, " +
	"after an error that rolls back or a statement that commits")

// savepointCheck keeps a MySQL transaction all or nothing when the function carries on
// after a deadlock.
//
// A deadlock makes MySQL roll back and leave the transaction. Each later
// statement then commits by itself, and the final COMMIT succeeds. The check
// turns autocommit off, so that those statements can still be rolled back. It
// also sets a savepoint, which disappears if the transaction ends.
//
// Other databases need no check, because they refuse that final COMMIT.
type savepointCheck struct {
	conn          *sql.Conn // held until autocommit is back on
	autocommitOff bool      // the check turned it off
	hasSavepoint  bool
}

// set puts the check on a transaction that has just begun.
func (g *savepointCheck) set(ctx context.Context, tx *sql.Tx, kind serverKind) (err error) {
	if kind == mysqlAutocommitOn {
		g.autocommitOff, err = execIfSupported(ctx, tx, "SET autocommit=0")
		if err != nil {
			return err
		}
	}
	g.hasSavepoint, err = execIfSupported(ctx, tx, "SAVEPOINT retrysql")
	return err
}

func execIfSupported(ctx context.Context, tx *sql.Tx, statement string) (done bool, err error) {
	_, err = tx.ExecContext(ctx, statement)
	if isUnsupported(err) {
		return false, nil
	}
	return err == nil, err
}

// isUnsupported reports whether the server refused a statement that it does not
// implement. Some databases speak MySQL's protocol but have no savepoints.
func isUnsupported(err error) bool {
	return isOneOf(findErrorCode(err).number, mysqlUnknownError, mysqlSyntaxError, mysqlNotImplementedByEngine, mysqlNotSupported)
}

// check takes the error that the function returned, which may be nil, and
// returns the error that the attempt should go on with. A nil savepointCheck changes nothing.
func (g *savepointCheck) check(ctx context.Context, tx *sql.Tx, fnErr error) error {
	// A isConflict that the function returns already explains a missing savepoint.
	if g == nil || !g.hasSavepoint || findErrorCode(fnErr).isConflict() {
		return fnErr
	}
	_, err := tx.ExecContext(ctx, "RELEASE SAVEPOINT retrysql")
	switch {
	case findErrorCode(err).number == mysqlNoSuchSavepoint:
		// A commit removes the savepoint too, so the attempt may have been applied.
		return newEndedEarlyError(errEndedOnServer, fnErr)
	case err == nil, err == sql.ErrTxDone, fnErr != nil, ctx.Err() != nil:
		return fnErr
	case errors.Is(err, driver.ErrBadConn):
		// The driver drops a connection that is given a statement while Rows
		// are open on it. That would happen again on every attempt.
		return retryhttp.Permanent(fmt.Errorf("retrysql: not committed; did the function leave Rows open? %w", err))
	default:
		return fmt.Errorf("retrysql: checking that the transaction is still open: %w", err)
	}
}

// release returns the connection to the pool as it was before the check, or
// else closes it. Turning autocommit on would commit an open transaction, so
// that is done only if the transaction is known to have ended.
func (g *savepointCheck) release(ctx context.Context, ended bool) error {
	reusable := ended
	if ended && g.autocommitOff {
		_, err := g.conn.ExecContext(ctx, "SET autocommit=1")
		reusable = err == nil
	}
	if reusable {
		return g.conn.Close()
	}
	// This is how database/sql is told to discard a connection.
	return g.conn.Raw(func(any) error { return driver.ErrBadConn })
}
