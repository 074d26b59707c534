package sql_test

import (
	"database/sql"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/retrysql"
)

const duplicate = "INSERT INTO counters VALUES (1, 0)"

// assertRolledBack checks that err was final and known. It then uses the pool
// again, since MariaDB's BEGIN would commit a transaction that was left open.
func assertRolledBack(t *testing.T, f *fixture, err error) {
	t.Helper()
	assert.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
	assert.Empty(t, f.retried)
	require.NoError(t, f.run(func(s session) error { return s.exec(formatIncrement(1)) }))
	assert.Zero(t, f.rows())
}

func TestConstraintViolationIsNotRetried(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		err := f.run(func(s session) error { return s.execAll(record, duplicate) })
		assert.ErrorContains(t, err, f.server.duplicate)
		assertRolledBack(t, f, err)
	})
}

func TestDeferredConstraintIsAKnownOutcome(t *testing.T) {
	forEach(t, postgresClients, func(t *testing.T, f *fixture) {
		f.exec("ALTER TABLE writes ADD UNIQUE (entry) INITIALLY DEFERRED")
		err := f.run(func(s session) error {
			require.NoError(t, s.execAll(record, record))
			return nil
		})
		assert.ErrorContains(t, err, f.server.duplicate)
		assertRolledBack(t, f, err)
	})
}

func TestOwnErrorsAreNotRetried(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		for _, own := range []error{sql.ErrNoRows, io.EOF, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}} {
			err := f.run(func(s session) error {
				require.NoError(t, s.exec(record))
				return own
			})
			assert.Same(t, own, err)
			assertRolledBack(t, f, err)
		}
	})
}

func TestPanicRollsBack(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		assert.PanicsWithValue(t, "boom", func() {
			_ = f.run(func(s session) error {
				require.NoError(t, s.execAll(record, formatIncrement(1)))
				panic("boom")
			})
		})
		assertRolledBack(t, f, nil)
	})
}

func TestSwallowedStatementError(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		err := f.run(func(s session) error {
			require.ErrorContains(t, s.execAll(record, duplicate), f.server.duplicate)
			return nil
		})
		if f.server == mariadb { // which undoes only the statement
			assert.NoError(t, err)
			assert.Equal(t, 1, f.rows())
			return
		}
		assert.Error(t, err)
		assertRolledBack(t, f, err)
	})
}

func TestFunctionThatCommitsIsNotRepeated(t *testing.T) {
	forEach(t, txClients, func(t *testing.T, f *fixture) {
		err := f.run(func(s session) error {
			require.NoError(t, s.exec(record))
			return s.commit()
		})
		assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
		assert.ErrorIs(t, err, sql.ErrTxDone)
		assert.Equal(t, 1, f.rows())
	})
}
