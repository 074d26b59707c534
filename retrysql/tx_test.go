package retrysql_test

import (
	"context"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/retrysql"
)

const (
	committed  = "begin exec commit"
	rolledBack = "begin exec rollback"
)

var (
	errOwn     = errors.New("insufficient funds")
	errRefused = &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	errReset   = &net.OpError{Op: "read", Err: errors.New("connection reset by peer")}

	retryAnything = retryhttp.RetryIf(func(retryhttp.Attempt) bool { return true })
)

func TestCommitsWithTheGivenOptions(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
		opts := &sql.TxOptions{Isolation: sql.LevelSerializable, ReadOnly: true}
		require.NoError(t, retrysql.Tx(t.Context(), db, opts, update))
		assert.Equal(t, "begin(Serializable,true) exec commit", server.log())
	})
}

func TestContextValuesReachTheDriverAndTheFunction(t *testing.T) {
	var numbers []int
	note := func(ctx context.Context) error {
		numbers = append(numbers, retryhttp.AttemptNumber(ctx))
		return nil
	}
	s := script{"begin": {note, note}, "exec": {note, note}, "commit": {fail(pgError("40001"))}}
	withDB(t, s, func(t *testing.T, db *sql.DB, _ *fakeServer) {
		require.NoError(t, retrysql.Tx(t.Context(), db, nil, update))
		assert.Equal(t, []int{1, 1, 2, 2}, numbers)
	})
}

func TestFailureBeforeCommit(t *testing.T) {
	for name, tc := range map[string]struct {
		err, rollbackErr error
		retried          bool
	}{
		"serialization failure":        {pgError("40001"), nil, true},
		"lock wait timeout":            {mysql(1205, "HY000"), nil, true},
		"bad connection":               {driver.ErrBadConn, nil, true},
		"backend terminated":           {pgError("57P01"), io.EOF, true},
		"connection failure":           {pgError("08006"), io.EOF, true},
		"MariaDB connection killed":    {mysql(1927, "70100"), io.EOF, true},
		"MySQL invalid connection":     {errors.New("invalid connection"), io.EOF, true},
		"pgx connection closed":        {pgxError{"conn closed", true}, io.EOF, true},
		"database EOF":                 {io.ErrUnexpectedEOF, driver.ErrBadConn, true},
		"database reset":               {errReset, driver.ErrBadConn, true},
		"pooler lost its server":       {pgError("08P01"), io.EOF, true},
		"malformed statement":          {pgError("08P01"), nil, false},
		"oversized packet":             {mysql(1153, "08S01"), io.EOF, false},
		"statement timeout":            {pgError("57014"), nil, false},
		"constraint":                   {pgError("23505"), nil, false},
		"no rows":                      {sql.ErrNoRows, nil, false},
		"own error":                    {errOwn, nil, false},
		"own EOF":                      {io.EOF, nil, false},
		"own network error":            {errRefused, nil, false},
		"own deadline":                 {context.DeadlineExceeded, nil, false},
		"own error on a dead database": {errOwn, driver.ErrBadConn, false},
		"conflict made permanent":      {retryhttp.Permanent(pgError("40001")), nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := script{"exec": {fail(tc.err)}, "rollback": {fail(tc.rollbackErr)}}
			withDB(t, s, func(t *testing.T, db *sql.DB, server *fakeServer) {
				err := retrysql.Tx(t.Context(), db, nil, update)
				if tc.retried {
					assert.NoError(t, err)
					assert.Equal(t, rolledBack+" "+committed, server.log())
					return
				}
				assert.ErrorIs(t, err, tc.err)
				assert.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
				assert.Equal(t, rolledBack, server.log())
			})
		})
	}
}

func TestFailureToConnect(t *testing.T) {
	for name, tc := range map[string]struct {
		err     error
		retried bool
	}{
		"refused":                    {errRefused, true},
		"hung up":                    {io.EOF, true},
		"connect timeout":            {context.DeadlineExceeded, true},
		"starting up":                {pgError("57P03"), true},
		"too many clients":           {pgError("53300"), true},
		"MySQL shutting down":        {mysql(1053, "08S01"), true},
		"MySQL too many connections": {mysql(1040, "08004"), true},
		"MySQL too many for a user":  {mysql(1203, "42000"), true},
		"MySQL account full":         {mysqlLimit("max_user_connections"), true},
		"PgBouncer full":             {pgBouncer("no more connections allowed (max_client_conn)"), true},
		"PgBouncer queue timeout":    {pgBouncer("query_wait_timeout"), true},
		"PgBouncer wrong password":   {pgBouncer("password authentication failed"), false},
		"MySQL hourly quota":         {mysqlLimit("max_connections_per_hour"), false},
		"wrong password":             {pgError("28P01"), false},
		"MySQL wrong password":       {mysql(1045, "28000"), false},
		"wrong password at one host": {errors.Join(errRefused, pgError("28P01")), false},
		"no such database":           {pgError("3D000"), false},
		"no such host":               {&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}, false},
		"bad address":                {&net.OpError{Op: "dial", Err: &net.AddrError{Err: "invalid port"}}, false},
		"bad certificate":            {errors.Join(errRefused, x509.UnknownAuthorityError{}), false},
		"TLS alert":                  {&net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")}, false},
		"bad configuration":          {errors.New("invalid DSN"), false},
	} {
		t.Run(name, func(t *testing.T) {
			withDB(t, script{"connect": {fail(tc.err)}}, func(t *testing.T, db *sql.DB, server *fakeServer) {
				err := retrysql.Tx(t.Context(), db, nil, update)
				if tc.retried {
					assert.NoError(t, err)
					assert.Equal(t, committed, server.log())
					return
				}
				assert.Equal(t, tc.err, err)
				assert.Empty(t, server.log())
			})
		})
	}
}

func TestFirstErrorThatIsNotRetriedComesBackUntouched(t *testing.T) {
	never := retryhttp.RetryIf(func(retryhttp.Attempt) bool { return false })
	for _, expected := range []error{errOwn, driver.ErrBadConn} {
		withDB(t, nil, func(t *testing.T, db *sql.DB, _ *fakeServer) {
			err := retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) error { return expected }, never)
			assert.Same(t, expected, err)
		})
	}
}

func TestRollsBackOnPanic(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
		assert.PanicsWithValue(t, "boom", func() {
			_ = retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) error { panic("boom") })
		})
		assert.Equal(t, "begin rollback", server.log())
		assert.Zero(t, db.Stats().InUse)
	})
}

func TestRollsBackOnGoexit(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
		logAtExit := make(chan string)
		go func() {
			defer func() { logAtExit <- server.log() }()
			_ = retrysql.Tx(t.Context(), db, nil, func(context.Context, *sql.Tx) error {
				runtime.Goexit()
				return nil
			})
		}()
		assert.Equal(t, "begin rollback", <-logAtExit)
	})
}

func isConflict(context.Context, *sql.Tx) error { return pgError("40001") }

func TestDefaultsSuitContention(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, _ *fakeServer) {
		var waits []time.Duration
		startAsyncCall := time.Now()
		err := retrysql.Tx(t.Context(), db, nil, isConflict,
			retryhttp.Observe(func(e retryhttp.Event) { waits = append(waits, e.Delay) }))

		var gaveUp *retryhttp.Error
		require.ErrorAs(t, err, &gaveUp)
		assert.Equal(t, 100, gaveUp.Attempts)
		assert.ErrorIs(t, err, pgError("40001"))
		assert.LessOrEqual(t, waits[0], 2*time.Millisecond)
		assert.LessOrEqual(t, slices.Max(waits), 500*time.Millisecond)
		assert.Greater(t, time.Since(startAsyncCall), 5*time.Second, "outlasts a restart")
	})
}

func TestOptionsGoOnTopOfTheDefaults(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
		startAsyncCall := time.Now()
		err := retrysql.Tx(t.Context(), db, nil, isConflict,
			retryhttp.MaxAttempts(2), retryhttp.Backoff(backoff.Constant(time.Second)))
		assert.ErrorIs(t, err, pgError("40001"))
		assert.Equal(t, "begin rollback begin rollback", server.log())
		assert.Equal(t, time.Second, time.Since(startAsyncCall))
	})
}

func TestDoDoesNotCommitATransactionAgainWhenALaterStepFails(t *testing.T) {
	for name, c := range map[string]struct {
		tx   *sql.TxOptions
		opt  retryhttp.Option
		runs int
	}{
		"by default":          {runs: 1},
		"unless it only read": {tx: &sql.TxOptions{ReadOnly: true}, runs: 6},
		"or Do is told so":    {opt: retryhttp.Idempotent(true), runs: 6},
	} {
		withDB(t, nil, func(t *testing.T, db *sql.DB, _ *fakeServer) {
			runs := 0
			_ = retryhttp.Do(t.Context(), func(ctx context.Context) error {
				runs++
				require.NoError(t, retrysql.Tx(ctx, db, c.tx, update))
				return io.EOF
			}, c.opt)
			assert.Equal(t, c.runs, runs, name)
		})
	}
}
