package sql_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/process"
)

// The writes has no key, so a transaction applied twice shows as two rows.
const record = "INSERT INTO writes VALUES (1)"

func formatIncrement(id int) string {
	return fmt.Sprintf("UPDATE counters SET n = n + 1 WHERE id = %d", id)
}

var schemas atomic.Int32

// fixture is a client with a schema of its own.
type fixture struct {
	client
	t        *testing.T
	ctx      context.Context
	schema   string
	other    *sql.DB // another user of the schema
	transact transact

	mu      sync.Mutex
	retried []error
}

// forEach runs test for each of the clients, in parallel.
func forEach(t *testing.T, clients []client, test func(*testing.T, *fixture)) {
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, c))
		})
	}
}

func newFixture(t *testing.T, c client) *fixture {
	c.server.require(t)
	ctx, cancel := context.WithTimeout(t.Context(), process.Timeout)
	t.Cleanup(cancel)
	f := &fixture{client: c, t: t, ctx: ctx, schema: fmt.Sprint("test", schemas.Add(1))}
	_, err := c.server.admin.ExecContext(ctx, "CREATE SCHEMA "+f.schema)
	require.NoError(t, err)

	dsn := c.server.dsn(c.server.addr, password, f.schema)
	f.other, err = sql.Open(c.server.driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.other.Close() })
	f.exec("CREATE TABLE writes (entry INT)")
	f.exec("CREATE TABLE counters (id INT PRIMARY KEY, n INT)")
	f.exec("INSERT INTO counters VALUES (1, 0), (2, 0)")
	f.transact = c.open(t, dsn)
	return f
}

// run is transact, noting each error that is retried.
func (f *fixture) run(fn func(session) error, opts ...retryhttp.Option) error {
	return f.transact(f.ctx, fn, append(opts, onRetry(func(e retryhttp.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.retried = append(f.retried, e.Err)
	}))...)
}

func onRetry(fn func(retryhttp.Event)) retryhttp.Option {
	return retryhttp.Observe(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventRetry {
			fn(e)
		}
	})
}

func (f *fixture) firstRetried() error {
	f.t.Helper()
	require.NotEmpty(f.t, f.retried, "nothing was retried")
	return f.retried[0]
}

func (f *fixture) exec(statement string) {
	f.t.Helper()
	_, err := f.other.ExecContext(f.ctx, statement)
	require.NoError(f.t, err)
}

func (f *fixture) number(query string) (n int) {
	f.t.Helper()
	require.NoError(f.t, f.other.QueryRowContext(f.ctx, query).Scan(&n))
	return n
}

func (f *fixture) rows() int { return f.number("SELECT COUNT(*) FROM writes") }

func (f *fixture) total() int { return f.number("SELECT SUM(n) FROM counters") }

// openOtherSession runs statements on one connection, and returns a function that runs
// more on the same.
func (f *fixture) openOtherSession(statements ...string) func(...string) {
	conn, err := f.other.Conn(f.ctx)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	exec := func(statements ...string) {
		for _, statement := range statements {
			_, err := conn.ExecContext(f.ctx, statement)
			require.NoError(f.t, err)
		}
	}
	exec(statements...)
	return exec
}
