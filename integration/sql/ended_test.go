package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

// These tests are about transactions that MariaDB ends while the function runs.

var errOwn = errors.New("insufficient funds")

// loseDeadlock makes s the victim of a deadlock, and returns the server's error.
func (f *fixture) loseDeadlock(s session) error {
	require.NoError(f.t, s.exec(formatIncrement(1)))
	// InnoDB rolls back the transaction that has changed fewer rows.
	openOtherSession := f.openOtherSession("BEGIN", "INSERT INTO counters SELECT seq, 0 FROM seq_10_to_99", formatIncrement(2))
	rivalDone := make(chan struct{})
	go func() {
		defer close(rivalDone)
		openOtherSession(formatIncrement(1), "ROLLBACK")
	}()
	err := s.exec(formatIncrement(2))
	<-rivalDone
	require.ErrorContains(f.t, err, mariadb.deadlock)
	return err
}

func TestSwallowedDeadlockIsAnErrorAndCommitsNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		params string
		after  []string
		result error
	}{
		"as the last statement":     {},
		"before more statements":    {after: []string{record, formatIncrement(1)}},
		"before the function fails": {after: []string{record}, result: errOwn},
		"with autocommit off":       {params: "?autocommit=0", after: []string{record}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, goMySQL)
			f.transact = f.open(t, mariadb.dsn(mariadb.addr, password, f.schema)+tc.params)
			err := f.run(func(s session) error {
				require.NoError(t, s.exec(record))
				_ = f.loseDeadlock(s)
				require.NoError(t, s.execAll(tc.after...))
				return tc.result
			})
			assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
			if tc.result != nil {
				assert.ErrorIs(t, err, tc.result)
			}
			assert.Empty(t, f.retried)
			assert.Zero(t, f.rows())
			assert.Zero(t, f.total())
		})
	}
}

func TestStatementsAfterADeadlockAreNotRepeated(t *testing.T) {
	f := newFixture(t, goMySQL)
	require.NoError(t, f.run(func(s session) error {
		var deadlock error
		if s.attempt == 1 {
			deadlock = f.loseDeadlock(s)
		}
		return errors.Join(deadlock, s.exec(record))
	}))
	assert.Len(t, f.retried, 1)
	assert.Equal(t, 1, f.rows())
}

func TestStatementThatCommitsIsReportedAndNotRepeated(t *testing.T) {
	anything := retryhttp.RetryIf(func(retryhttp.Attempt) bool { return true })
	for _, statement := range []string{"COMMIT", "CREATE TABLE extra (n INT)"} {
		for _, result := range []error{nil, errOwn} {
			f := newFixture(t, goMySQL)
			err := f.run(func(s session) error {
				require.NoError(t, s.execAll(record, statement, formatIncrement(1)))
				return result
			}, anything)
			assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
			assert.Equal(t, 1, f.rows())
			assert.Zero(t, f.total())
		}
	}
}

func TestFunctionMayUseItsOwnSavepoints(t *testing.T) {
	forEach(t, txClients, func(t *testing.T, f *fixture) {
		require.NoError(t, f.run(func(s session) error {
			return s.execAll(record, "SAVEPOINT mine", record, "ROLLBACK TO SAVEPOINT mine")
		}))
		assert.Equal(t, 1, f.rows())
	})
}

func TestPoolKeepsItsAutocommitSetting(t *testing.T) {
	type function = func(context.Context, *sql.Tx) error
	for name, fn := range map[string]func(cancel func()) function{
		"success": func(func()) function { return func(context.Context, *sql.Tx) error { return nil } },
		"failure": func(func()) function { return func(context.Context, *sql.Tx) error { return errOwn } },
		"commit":  func(func()) function { return func(_ context.Context, tx *sql.Tx) error { return tx.Commit() } },
		"cancel":  func(cancel func()) function { return func(context.Context, *sql.Tx) error { cancel(); return nil } },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, goMySQL)
			for _, expected := range []string{"0", "1"} {
				db, err := sql.Open("mysql", mariadb.dsn(mariadb.addr, password, f.schema)+"?autocommit="+expected)
				require.NoError(t, err)
				defer db.Close()
				db.SetMaxOpenConns(1)
				ctx, cancel := context.WithCancel(f.ctx)
				defer cancel()

				_ = retrysql.Tx(ctx, db, nil, fn(cancel))

				var actual string
				require.NoError(t, db.QueryRowContext(f.ctx, "SELECT @@autocommit").Scan(&actual))
				assert.Equal(t, expected, actual)
			}
		})
	}
}

func TestRowsLeftOpenAreReportedAtOnce(t *testing.T) {
	f := newFixture(t, goMySQL)
	calls := 0
	err := retrysql.Tx(f.ctx, f.other, nil, func(ctx context.Context, tx *sql.Tx) error {
		calls++
		_, insertErr := tx.ExecContext(ctx, record)
		_, queryErr := tx.QueryContext(ctx, "SELECT n FROM counters")
		return errors.Join(insertErr, queryErr)
	})
	assert.ErrorContains(t, err, "leave Rows open")
	assert.Equal(t, 1, calls)
	assert.Zero(t, f.rows())
}
