package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/retrysql"
)

const (
	guarded   = "begin autocommit=0 savepoint exec "
	guardedOK = guarded + "release commit autocommit=1"
)

func TestSavepointCheckOnMySQL(t *testing.T) {
	var (
		savepointGone = fail(mysql(1305, "42000"))
		deadlock      = fail(mysql(1213, "40001"))
		lost          = fail(errors.New("invalid connection"))
	)
	for name, tc := range map[string]struct {
		script   script
		expected error
		log      string
		pooled   int // connections left in the pool
	}{
		"success": {script{}, nil, guardedOK, 1},
		"deadlock returned": {
			script{"exec": {deadlock}}, nil, guarded + "rollback autocommit=1 " + guardedOK, 1,
		},
		"deadlock swallowed": {
			script{"release": {savepointGone}}, retrysql.ErrCommitUnknown, guarded + "release rollback autocommit=1", 1,
		},
		"own error": {
			script{"exec": {fail(errOwn)}}, errOwn, guarded + "release rollback autocommit=1", 1,
		},
		"no savepoints": {
			script{"savepoint": {fail(mysql(1235, "42000"))}}, nil, guarded + "commit autocommit=1", 1,
		},
		"connection lost at the savepoint": {
			script{"savepoint": {lost}, "rollback": {lost}}, nil, "begin autocommit=0 savepoint rollback " + guardedOK, 1,
		},
		"connection lost at the check": {
			script{"release": {lost}, "rollback": {lost}}, nil, guarded + "release rollback " + guardedOK, 1,
		},
		"rows left open": {
			script{"release": {fail(driver.ErrBadConn)}, "rollback": {lost}}, driver.ErrBadConn, guarded + "release rollback", 0,
		},
		// Turning autocommit on would commit the transaction.
		"rollback fails": {
			script{"exec": {fail(errOwn)}, "rollback": {fail(errReset)}}, errOwn, guarded + "release rollback", 0,
		},
		"commit fails": {
			script{"commit": {fail(errReset)}}, retrysql.ErrCommitUnknown, guarded + "release commit", 0,
		},
		"autocommit stays off": {script{"autocommit=1": {fail(errReset)}}, nil, guardedOK, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withDB(t, tc.script, func(t *testing.T, db *sql.DB, server *fakeServer) {
				server.mysql = true
				assert.ErrorIs(t, retrysql.Tx(t.Context(), db, nil, update), tc.expected)
				assert.Equal(t, tc.log, server.log())
				assert.Equal(t, tc.pooled, db.Stats().Idle)
			})
		})
	}
}

func TestAutocommitIsRestoredAfterAPanic(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
		server.mysql = true
		assert.Panics(t, func() {
			_ = retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) error { panic("boom") })
		})
		assert.Equal(t, "begin autocommit=0 savepoint rollback autocommit=1", server.log())
	})
}

func TestServerKindIsQueriedUntilKnown(t *testing.T) {
	s := script{"query": {fail(errReset), fail(nil), fail(mysql(1226, "42000"))}}
	withDB(t, s, func(t *testing.T, db *sql.DB, server *fakeServer) {
		server.mysql = true
		for range 2 {
			require.NoError(t, retrysql.Tx(t.Context(), db, nil, update))
		}
		assert.Equal(t, guardedOK+" "+guardedOK, server.log())
		assert.Len(t, s["query"], 1, "the third step is never reached")
	})
}

func TestDatabaseThatRejectsTheKindQueryGetsNoSavepoint(t *testing.T) {
	s := script{"query": {fail(errors.New("FROM keyword not found where expected"))}}
	withDB(t, s, func(t *testing.T, db *sql.DB, server *fakeServer) {
		require.NoError(t, retrysql.Tx(t.Context(), db, nil, update))
		assert.Equal(t, committed, server.log())
	})
}
