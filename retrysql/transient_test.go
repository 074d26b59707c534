package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

// lookalikeError has MySQL's field names with other types.
type lookalikeError struct {
	Number   int
	SQLState string
}

func (lookalikeError) Error() string { return "lookalike" }

type embeddingError struct{ *mysqlError }

func (embeddingError) Error() string { return "embedding" }

func TestTransientAcceptsOnlyWhatCannotHaveCommitted(t *testing.T) {
	for expected, errs := range map[bool][]error{
		true: {
			pgError("40001"), pgError("40P01"), pgError("55P03"),
			mysql(1213, "40001"), mysql(1205, "HY000"), mysql(3572, "HY000"), mysql(1020, "HY000"),
			embeddingError{&mysqlError{Number: 1213}},
			pgxError{"write failed", true}, pgxConnectError(errRefused), pgxConnectError(pgError("57P03")),
			pgBouncer("query_wait_timeout"), pgxConnectError(pgBouncer("no more connections allowed (max_client_conn)")),
		},
		false: {
			errOwn, syscall.ENOENT, sql.ErrNoRows, pgError("23505"), mysql(1062, "23000"), mysql(1105, "HY000"),
			io.EOF, errReset, errRefused, driver.ErrBadConn, context.DeadlineExceeded, errors.New("invalid connection"),
			pgError("57P01"), pgError("08006"), pgError("40003"), pgBouncer("server conn crashed?"),
			pgxError{"unexpected EOF", false}, pgxError{"conn closed", true}, pgxError{"conn busy", true},
			pgxConnectError(pgError("28P01")), errors.Join(retrysql.ErrCommitUnknown, pgError("40001")),
			lookalikeError{1213, "40001"}, embeddingError{},
		},
	} {
		for _, err := range errs {
			for _, err := range []error{err, fmt.Errorf("saving: %w", err), errors.Join(errOwn, err)} {
				assert.Equal(t, expected, retrysql.Transient(retryhttp.Attempt{Err: err}), "%v", err)
			}
		}
	}
	assert.False(t, retrysql.Transient(retryhttp.Attempt{}))
}

func TestTransientKeepsWhatTxKnowsWhenComposed(t *testing.T) {
	s := script{"exec": {fail(errReset), fail(errOwn)}, "rollback": {fail(errReset)}}
	withDB(t, s, func(t *testing.T, db *sql.DB, server *fakeServer) {
		assert.NoError(t, retrysql.Tx(t.Context(), db, nil, update, retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
			return retrysql.Transient(a) || errors.Is(a.Err, errOwn)
		})))
		assert.Equal(t, rolledBack+" "+rolledBack+" "+committed, server.log())
	})
}
