package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

// withAlwaysRetry runs fn under a Tx and an outer Do that both retry all they can.
func withAlwaysRetry(ctx context.Context, db *sql.DB, fn func(context.Context, *sql.Tx) error) error {
	return retryhttp.Do(ctx, func(ctx context.Context) error {
		return retrysql.Tx(ctx, db, nil, fn, retryAnything, retryhttp.AttemptTimeout(time.Second))
	}, retryAnything)
}

func TestUnknownCommitIsNeverRetried(t *testing.T) {
	for _, cause := range []error{
		driver.ErrBadConn, io.ErrUnexpectedEOF, errReset, context.Canceled,
		errors.New("invalid connection"), errors.New("a driver's own words"),
		pgxError{"unexpected EOF", false}, pgxError{"conn closed", true},
		pgError("08006"), pgError("08007"), pgError("40003"), pgError("53100"),
		pgError("57014"), pgError("57P01"), pgError("58030"), pgError("XX000"), pgError(""),
		pgBouncer("server conn crashed?"), pgBouncer("query_timeout"),
		mysql(1180, "HY000"), mysql(1053, "08S01"), mysql(1927, "70100"),
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			withDB(t, script{"commit": {fail(cause)}}, func(t *testing.T, db *sql.DB, server *fakeServer) {
				err := withAlwaysRetry(t.Context(), db, update)
				assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
				assert.ErrorIs(t, err, cause)
				assert.Equal(t, committed, server.log())
			})
		})
	}
}

func TestUnknownCommitAfterARetryIsStillRecognised(t *testing.T) {
	s := script{"commit": {fail(pgError("40001")), fail(io.EOF)}}
	withDB(t, s, func(t *testing.T, db *sql.DB, server *fakeServer) {
		err := withAlwaysRetry(t.Context(), db, update)
		assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, committed+" "+committed, server.log())
	})
}

func TestCommitThatLostAConflictOrWasNeverSentIsRetried(t *testing.T) {
	for _, cause := range []error{
		pgError("40001"), pgError("40P01"), mysql(1213, "40001"), mysql(1205, "HY000"),
		mysql(3101, "40000"), mysql(3101, "HY000"), pgxError{"write failed", true},
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			withDB(t, script{"commit": {fail(cause)}}, func(t *testing.T, db *sql.DB, server *fakeServer) {
				assert.NoError(t, retrysql.Tx(t.Context(), db, nil, update))
				assert.Equal(t, committed+" "+committed, server.log())
			})
		})
	}
}

func TestRefusedCommitIsKnownAndLeftToTheRule(t *testing.T) {
	for _, cause := range []error{
		pgError("23503"), pgError("P0001"), pgError("40002"), mysql(1062, "23000"),
		errors.New("commit unexpectedly resulted in rollback"),
		errors.New("pq: could not complete operation in a failed transaction"),
		errors.New("database is locked (5) (SQLITE_BUSY)"),
		errors.New("FOREIGN KEY constraint failed"),
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			s := script{"commit": {fail(cause), fail(cause)}}
			withDB(t, s, func(t *testing.T, db *sql.DB, _ *fakeServer) {
				assert.Equal(t, cause, retrysql.Tx(t.Context(), db, nil, update))
				assert.NoError(t, retrysql.Tx(t.Context(), db, nil, update, retryAnything))
			})
		})
	}
}

func TestFunctionThatEndsTheTransactionIsNeverRetried(t *testing.T) {
	for name, end := range map[string]func(*sql.Tx) error{"commit": (*sql.Tx).Commit, "rollback": (*sql.Tx).Rollback} {
		for then, tc := range map[string]struct {
			rest     step
			expected error
		}{
			"succeeds":  {fail(nil), sql.ErrTxDone},
			"conflicts": {fail(pgError("40001")), pgError("40001")},
			"times out": {hang, context.DeadlineExceeded},
		} {
			t.Run(name+" and "+then, func(t *testing.T) {
				withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
					err := withAlwaysRetry(t.Context(), db, func(ctx context.Context, tx *sql.Tx) error {
						assert.NoError(t, end(tx))
						return tc.rest(ctx)
					})
					assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
					assert.ErrorIs(t, err, tc.expected)
					assert.ErrorContains(t, err, "the function called Commit or Rollback")
					assert.Equal(t, "begin "+name, server.log())
				})
			})
		}
	}
}
