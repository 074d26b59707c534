package sql_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/integration/internal/process"
	"github.com/retryhttp/retryhttp/retrysql"
)

const poolSize = 32

// client is one way to reach one server.
type client struct {
	name   string
	server *server
	driver string // for database/sql; empty for native pgx
}

var (
	pgxStdlib = client{"pgx", postgres, "pgx"}
	libPQ     = client{"pq", postgres, "postgres"}
	pgxNative = client{"pgx native", postgres, ""}
	goMySQL   = client{"mysql", mariadb, "mysql"}

	allClients      = []client{pgxStdlib, libPQ, pgxNative, goMySQL}
	txClients       = []client{pgxStdlib, libPQ, goMySQL}
	postgresClients = []client{pgxStdlib, libPQ, pgxNative}
)

// session is one attempt's transaction, whatever the client.
type session struct {
	attempt  int
	exec     func(statement string) error
	queryRow func(query string) pgx.Row
	commit   func() error
}

func (s session) execAll(statements ...string) error {
	for _, statement := range statements {
		if err := s.exec(statement); err != nil {
			return err
		}
	}
	return nil
}

// transact runs fn in a serializable transaction, with retries.
type transact func(ctx context.Context, fn func(session) error, opts ...retryhttp.Option) error

// open returns a pool that fails the test if a connection is left in use.
func (c client) open(t *testing.T, dsn string) transact {
	t.Helper()
	if c == pgxNative {
		return openNative(t, dsn)
	}
	db, err := sql.Open(c.driver, dsn)
	require.NoError(t, err)
	db.SetMaxIdleConns(poolSize)
	t.Cleanup(func() {
		// A COMMIT that Tx stopped waiting for keeps its connection until that breaks.
		assert.Eventually(t, func() bool { return db.Stats().InUse == 0 }, process.Timeout, time.Millisecond, "connections in use")
		_ = db.Close()
	})
	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	return func(ctx context.Context, fn func(session) error, opts ...retryhttp.Option) error {
		return retrysql.Tx(ctx, db, serializable, func(ctx context.Context, tx *sql.Tx) error {
			return fn(session{
				attempt:  retryhttp.AttemptNumber(ctx),
				exec:     func(statement string) error { _, err := tx.ExecContext(ctx, statement); return err },
				queryRow: func(query string) pgx.Row { return tx.QueryRowContext(ctx, query) },
				commit:   tx.Commit,
			})
		}, opts...)
	}
}

// openNative follows the recipe in docs/sql.md.
func openNative(t *testing.T, dsn string) transact {
	t.Helper()
	config, err := pgxpool.ParseConfig(dsn)
	require.NoError(t, err)
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return func(ctx context.Context, fn func(session) error, opts ...retryhttp.Option) error {
		return retryhttp.Do(ctx, func(ctx context.Context) error {
			return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
				return fn(session{
					attempt:  retryhttp.AttemptNumber(ctx),
					exec:     func(statement string) error { _, err := tx.Exec(ctx, statement); return err },
					queryRow: func(query string) pgx.Row { return tx.QueryRow(ctx, query) },
				})
			})
		}, append([]retryhttp.Option{
			retryhttp.RetryIf(retrysql.Transient),
			retryhttp.MaxAttempts(100),
			retryhttp.Backoff(backoff.FullJitter(backoff.Exponential(2*time.Millisecond, 500*time.Millisecond))),
		}, opts...)...)
	}
}
