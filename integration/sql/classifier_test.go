package sql_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

func TestTransientOnWhatPgxCallsSafeToRetry(t *testing.T) {
	f := newFixture(t, pgxNative)
	conn, err := pgx.Connect(f.ctx, postgres.dsn(postgres.addr, password, f.schema))
	require.NoError(t, err)
	defer conn.Close(f.ctx)
	transient := func(ctx context.Context) bool {
		_, err := conn.Exec(ctx, record)
		require.True(t, pgconn.SafeToRetry(err), err)
		return retrysql.Transient(retryhttp.Attempt{Err: err})
	}

	expired, cancel := context.WithTimeout(f.ctx, 0)
	defer cancel()
	assert.True(t, transient(expired), "timed out before sending")

	rows, err := conn.Query(f.ctx, "SELECT 1")
	require.NoError(t, err)
	assert.False(t, transient(f.ctx), "busy")
	rows.Close()

	require.NoError(t, conn.Close(f.ctx))
	assert.False(t, transient(f.ctx), "closed")
	assert.Zero(t, f.rows())
}

func TestMariaDBSnapshotConflictIsRetried(t *testing.T) {
	f := newFixture(t, goMySQL)
	if f.number("SELECT COUNT(*) FROM information_schema.system_variables WHERE variable_name = 'innodb_snapshot_isolation'") == 0 {
		t.Skip("this MariaDB has no snapshot isolation")
	}
	// The default isolation level, unlike the fixture's, reads without locking.
	require.NoError(t, retrysql.Tx(f.ctx, f.other, nil, func(ctx context.Context, tx *sql.Tx) error {
		for _, statement := range []string{"SET innodb_snapshot_isolation = ON", record, "SELECT n FROM counters"} {
			_, err := tx.ExecContext(ctx, statement)
			require.NoError(t, err)
		}
		if retryhttp.AttemptNumber(ctx) == 1 {
			f.exec(formatIncrement(1))
		}
		_, err := tx.ExecContext(ctx, formatIncrement(1))
		return err
	}, onRetry(func(e retryhttp.Event) { f.retried = append(f.retried, e.Err) })))
	assert.ErrorContains(t, f.firstRetried(), "1020")
	assert.Equal(t, 1, f.rows())
}
