package sql_test

import (
	"database/sql"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/process"
)

const pgbouncerConfig = `
[databases]
postgres = host=%s port=%s connect_query='SET search_path = %s'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
ignore_startup_parameters = search_path, extra_float_digits
%s
`

// viaPgBouncer sends the fixture's transactions through a PgBouncer with the
// given settings, which connects to PostgreSQL at target. It returns the DSN.
func (f *fixture) viaPgBouncer(target, settings string) string {
	program, addr := process.Find(f.t, "pgbouncer", "pgbouncer"), process.FreeAddr(f.t)
	_, port, _ := net.SplitHostPort(addr)
	targetHost, targetPort, _ := net.SplitHostPort(target)
	dir, err := process.NewDir(map[string]string{
		"config": fmt.Sprintf(pgbouncerConfig, targetHost, targetPort, f.schema, port, settings),
		"users":  fmt.Sprintf("%q %q\n", "app", password),
	})
	f.t.Cleanup(dir.Remove)
	require.NoError(f.t, err)
	process.Run(f.t, dir.Command(program, "config"), process.Listening(addr))

	dsn := postgres.dsn(addr, password, f.schema)
	if f.client != libPQ {
		dsn += "&default_query_exec_mode=exec" // A prepared statement would not follow its client.
	}
	f.transact = f.open(f.t, dsn)
	return dsn
}

// openAllConnections opens a connection with a transaction on it, and returns an option that
// closes both at the first retry.
func (f *fixture) openAllConnections(dsn string) retryhttp.Option {
	db, err := sql.Open(f.server.driver, dsn)
	require.NoError(f.t, err)
	var tx *sql.Tx
	// The server may still be counting the connection that tested its readiness.
	require.Eventually(f.t, func() bool {
		tx, err = db.BeginTx(f.ctx, nil)
		return err == nil
	}, process.Timeout, 10*time.Millisecond)
	leave := func() {
		_ = tx.Rollback()
		_ = db.Close()
	}
	f.t.Cleanup(leave)
	return onRetry(func(retryhttp.Event) { leave() })
}

func TestFullPgBouncerIsRetried(t *testing.T) {
	for limit, settings := range map[string]string{
		"max_client_conn":    "max_client_conn = 1",
		"query_wait_timeout": "default_pool_size = 1\nquery_wait_timeout = 0.2",
	} {
		t.Run(limit, func(t *testing.T) {
			forEach(t, postgresClients, func(t *testing.T, f *fixture) {
				require.NoError(t, f.run(recordOnce, f.openAllConnections(f.viaPgBouncer(postgres.addr, settings))))
				if f.client == libPQ && limit == "query_wait_timeout" {
					assert.NotEmpty(t, f.retried) // lib/pq hides the text of an error that ends the session.
				} else {
					assert.ErrorContains(t, f.firstRetried(), limit)
				}
				assert.Equal(t, 1, f.rows())
			})
		})
	}
}

func TestPgBouncerWithoutItsServerIsRetried(t *testing.T) {
	forEach(t, postgresClients, func(t *testing.T, f *fixture) {
		f.viaPgBouncer(process.FreeAddr(t), "client_login_timeout = 0.2")
		err := f.run(recordOnce, retryhttp.MaxAttempts(3))
		assert.ErrorContains(t, err, "08P01")
		assert.Len(t, f.retried, 2, err)
	})
}

// PgBouncer gives these the same code as its temporary errors.
func TestPgBouncerRefusalIsNotRetried(t *testing.T) {
	forEach(t, postgresClients, func(t *testing.T, f *fixture) {
		dsn := f.viaPgBouncer(postgres.addr, "")
		for expected, dsn := range map[string]string{
			"authentication failed": strings.Replace(dsn, password, "wrong", 1),
			"no such database":      strings.Replace(dsn, "/postgres?", "/missing?", 1),
		} {
			f.transact = f.open(t, dsn)
			assert.ErrorContains(t, f.run(recordOnce), expected)
			assert.Empty(t, f.retried)
		}
	})
}

// asNewUser runs the fixture's transactions as a MariaDB account of their own,
// with the given limits. It returns the DSN.
func (f *fixture) asNewUser(limits string) string {
	account := f.schema + "@'127.0.0.1'"
	f.exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s' %s", account, password, limits))
	f.exec(fmt.Sprintf("GRANT ALL ON %s.* TO %s", f.schema, account))
	dsn := strings.Replace(mariadb.dsn(mariadb.addr, password, f.schema), "app:", f.schema+":", 1)
	f.transact = f.open(f.t, dsn)
	return dsn
}

func TestMariaDBAccountOutOfConnectionsIsRetried(t *testing.T) {
	t.Run("limit of the account", func(t *testing.T) {
		f := newFixture(t, goMySQL)
		require.NoError(t, f.run(recordOnce, f.openAllConnections(f.asNewUser("WITH MAX_USER_CONNECTIONS 1"))))
		assert.ErrorContains(t, f.firstRetried(), "1226")
		assert.Equal(t, 1, f.rows())
	})
	t.Run("limit of the server", func(t *testing.T) {
		f := newFixture(t, goMySQL)
		f.exec("SET GLOBAL max_user_connections = 1") // The usual account is exempt.
		defer f.exec("SET GLOBAL max_user_connections = 1000")
		require.NoError(t, f.run(recordOnce, f.openAllConnections(f.asNewUser(""))))
		assert.ErrorContains(t, f.firstRetried(), "1203")
		assert.Equal(t, 1, f.rows())
	})
}

func TestMariaDBHourlyQuotaIsNotRetried(t *testing.T) {
	f := newFixture(t, goMySQL)
	assert.ErrorContains(t, f.run(recordOnce, f.openAllConnections(f.asNewUser("WITH MAX_CONNECTIONS_PER_HOUR 1"))), "1226")
	assert.Empty(t, f.retried)
}
