package retrysql_test

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

// A step is what the fake driver does for one call. The context is the one
// that the driver was given: for commit and rollback, that of begin.
type step func(context.Context) error

func fail(err error) step { return func(context.Context) error { return err } }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// script lists the steps for the first calls of connect, query, begin, exec,
// commit, rollback and the check's statements. Later calls succeed.
type script map[string][]step

// fakeServer is a driver.Connector that follows a script and logs its calls.
type fakeServer struct {
	mu     sync.Mutex
	script script
	calls  []string
	mysql  bool // with autocommit on
}

func (s *fakeServer) call(ctx context.Context, name string) error {
	s.mu.Lock()
	if name != "connect" && name != "query" {
		s.calls = append(s.calls, name)
	}
	next := fail(nil)
	if steps := s.script[name]; len(steps) > 0 {
		next, s.script[name] = steps[0], steps[1:]
	}
	s.mu.Unlock()
	return next(ctx)
}

func (s *fakeServer) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.calls, " ")
}

func (s *fakeServer) Driver() driver.Driver { return nil }

func (s *fakeServer) Connect(ctx context.Context) (driver.Conn, error) {
	if err := s.call(ctx, "connect"); err != nil {
		return nil, err
	}
	return fakeConn{s}, nil
}

type fakeConn struct{ server *fakeServer }

func (fakeConn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (fakeConn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (fakeConn) Close() error                        { return nil }

func (c fakeConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	name := "begin"
	if opts != (driver.TxOptions{}) {
		name = fmt.Sprintf("begin(%v,%v)", sql.IsolationLevel(opts.Isolation), opts.ReadOnly)
	}
	if err := c.server.call(ctx, name); err != nil {
		return nil, err
	}
	return fakeTx{ctx, c.server}, nil
}

func (c fakeConn) ExecContext(ctx context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), c.server.call(ctx, cmp.Or(guardStatements[statement], "exec"))
}

var guardStatements = map[string]string{
	"SET autocommit=0": "autocommit=0", "SET autocommit=1": "autocommit=1",
	"SAVEPOINT retrysql": "savepoint", "RELEASE SAVEPOINT retrysql": "release",
}

// QueryContext answers the question of what kind of server this is.
func (c fakeConn) QueryContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Rows, error) {
	response := oneNumber(0)
	if c.server.mysql {
		response = 2
	}
	return response, c.server.call(ctx, "query")
}

type oneNumber int64

func (oneNumber) Columns() []string { return []string{"n"} }
func (oneNumber) Close() error      { return nil }

func (n oneNumber) Next(row []driver.Value) error {
	row[0] = int64(n)
	return nil
}

type fakeTx struct {
	ctx    context.Context
	server *fakeServer
}

func (tx fakeTx) Commit() error   { return tx.server.call(tx.ctx, "commit") }
func (tx fakeTx) Rollback() error { return tx.server.call(tx.ctx, "rollback") }

// withDB runs test in virtual time, and checks that it leaves no connection in use.
func withDB(t *testing.T, s script, test func(*testing.T, *sql.DB, *fakeServer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := &fakeServer{script: s}
		db := sql.OpenDB(server)
		defer db.Close()
		test(t, db, server)
		synctest.Wait()
		assert.Zero(t, db.Stats().InUse, "connections in use")
	})
}

func update(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, "UPDATE"); err != nil {
		return fmt.Errorf("updating: %w", err)
	}
	return nil
}

// pgError is a server error as pgx and lib/pq show it.
type pgError string

func (e pgError) Error() string    { return "SQLSTATE " + string(e) }
func (e pgError) SQLState() string { return string(e) }

// pgBouncer returns one of PgBouncer's errors, which share one code.
func pgBouncer(message string) error { return pgBouncerError{"08P01", message} }

type pgBouncerError struct {
	pgError
	message string
}

func (e pgBouncerError) Error() string { return e.message }

// mysqlError has the shape of mysql.MySQLError.
type mysqlError struct {
	Number   uint16
	SQLState [5]byte
	Message  string
}

func (e *mysqlError) Error() string { return fmt.Sprintf("Error %d %s", e.Number, e.Message) }

func mysql(number uint16, state string) error {
	return &mysqlError{Number: number, SQLState: [5]byte([]byte(state))}
}

func mysqlLimit(resource string) error {
	return &mysqlError{Number: 1226, Message: "User 'app' has exceeded the '" + resource + "' resource"}
}

// pgxError is a failure on the client's side as pgx shows it.
type pgxError struct {
	text string
	safe bool
}

func (e pgxError) Error() string     { return e.text }
func (e pgxError) SafeToRetry() bool { return e.safe }

func pgxConnectError(err error) error {
	return fmt.Errorf("failed to connect to `user=app database=app`: %w", err)
}
