package retrysql_test

import (
	"context"
	"database/sql"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

var oneSecondEach = retryhttp.AttemptTimeout(time.Second)

// late returns err once the context has ended.
func late(err error) step {
	return func(ctx context.Context) error {
		<-ctx.Done()
		return err
	}
}

func TestAttemptTimeoutBeforeCommitIsRetried(t *testing.T) {
	for name, tc := range map[string]struct {
		script   script
		expected string
	}{
		"connecting":              {script{"connect": {hang}}, committed},
		"begin succeeds too late": {script{"begin": {late(nil)}}, "begin rollback " + committed},
		"statement":               {script{"exec": {hang}}, rolledBack + " " + committed},
		"statement canceled":      {script{"exec": {late(pgError("57014"))}}, rolledBack + " " + committed},
		"statement after the end": {script{"exec": {late(sql.ErrTxDone)}}, rolledBack + " " + committed},
		"function succeeds late":  {script{"exec": {late(nil)}}, rolledBack + " " + committed},
		"rollback hangs too":      {script{"exec": {hang}, "rollback": {hang}}, rolledBack + " " + committed},
	} {
		t.Run(name, func(t *testing.T) {
			withDB(t, tc.script, func(t *testing.T, db *sql.DB, server *fakeServer) {
				assert.NoError(t, retrysql.Tx(t.Context(), db, nil, update, oneSecondEach))
				synctest.Wait()
				assert.Equal(t, tc.expected, server.log())
			})
		})
	}
}

func TestOwnErrorIsNotRetriedForBeingLate(t *testing.T) {
	withDB(t, script{"exec": {late(errOwn)}}, func(t *testing.T, db *sql.DB, server *fakeServer) {
		assert.ErrorIs(t, retrysql.Tx(t.Context(), db, nil, update, oneSecondEach), errOwn)
		assert.Equal(t, rolledBack, server.log())
	})
}

func TestCancellationBeforeCommitIsKnownAndImmediate(t *testing.T) {
	for name, tc := range map[string]struct {
		script   script
		expected string
	}{
		"connecting":             {script{"connect": {hang}}, ""},
		"statement":              {script{"exec": {hang}}, rolledBack},
		"statement canceled":     {script{"exec": {late(pgError("57014"))}}, rolledBack},
		"function succeeds late": {script{"exec": {late(nil)}}, rolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			withDB(t, tc.script, func(t *testing.T, db *sql.DB, server *fakeServer) {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, cancel)
				startAsyncCall := time.Now()
				err := retrysql.Tx(ctx, db, nil, update)
				assert.ErrorIs(t, err, context.Canceled)
				assert.NotErrorIs(t, err, retrysql.ErrCommitUnknown)
				assert.Equal(t, time.Second, time.Since(startAsyncCall))
				assert.Equal(t, tc.expected, server.log())
			})
		})
	}
}

func TestCancellationRollsBackWithoutWaitingForTheFunction(t *testing.T) {
	withDB(t, nil, func(t *testing.T, db *sql.DB, server *fakeServer) {
		ctx, cancel := context.WithCancel(t.Context())
		err := retrysql.Tx(ctx, db, nil, func(context.Context, *sql.Tx) error {
			cancel()
			synctest.Wait()
			assert.Equal(t, "begin rollback", server.log())
			return nil
		})
		assert.Equal(t, context.Canceled, err)
	})
}

func TestTimeoutDuringCommitIsUnknown(t *testing.T) {
	for name, tc := range map[string]struct {
		commit step
		cause  error
	}{
		"driver gives up":  {hang, context.DeadlineExceeded},
		"connection reset": {late(errReset), errReset},
	} {
		t.Run(name, func(t *testing.T) {
			withDB(t, script{"commit": {tc.commit}}, func(t *testing.T, db *sql.DB, server *fakeServer) {
				startAsyncCall := time.Now()
				err := withAlwaysRetry(t.Context(), db, update)
				assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
				assert.ErrorIs(t, err, tc.cause)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				assert.NotErrorIs(t, err, context.Canceled)
				assert.Equal(t, 1100*time.Millisecond, time.Since(startAsyncCall))
				assert.Equal(t, committed, server.log())
			})
		})
	}
}

// This runs on the real clock, because database/sql waits for such a driver on
// a mutex, and that would stop a virtual one.
func TestDriverThatIgnoresTheContextDoesNotHoldTheCaller(t *testing.T) {
	for call, tc := range map[string]struct {
		exec     step
		expected error
	}{
		"commit":   {fail(nil), retrysql.ErrCommitUnknown},
		"rollback": {fail(errOwn), errOwn},
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			driverBusy, freeDriver := context.WithTimeout(t.Context(), time.Minute)
			deaf := func(context.Context) error {
				cancel()
				return hang(driverBusy)
			}
			db := sql.OpenDB(&fakeServer{mysql: true, script: script{"exec": {tc.exec}, call: {deaf}}})
			defer db.Close()

			assert.ErrorIs(t, retrysql.Tx(ctx, db, nil, update), tc.expected)

			assert.NoError(t, driverBusy.Err(), "Tx waited for the driver")
			freeDriver()
			assert.Eventually(t, func() bool { return db.Stats().InUse == 0 }, time.Minute, time.Millisecond)
		})
	}
}

func TestCancellationDuringCommit(t *testing.T) {
	for name, tc := range map[string]struct {
		replyAfter time.Duration
		expected   []error
	}{
		"prompt reply": {50 * time.Millisecond, []error{nil}},
		"no reply":     {time.Hour, []error{retrysql.ErrCommitUnknown, context.Canceled}},
	} {
		t.Run(name, func(t *testing.T) {
			withDB(t, script{}, func(t *testing.T, db *sql.DB, server *fakeServer) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				server.script["commit"] = []step{func(txCtx context.Context) error {
					cancel()
					select {
					case <-txCtx.Done():
					case <-time.After(tc.replyAfter):
					}
					return txCtx.Err()
				}}
				err := retrysql.Tx(ctx, db, nil, update)
				for _, expected := range tc.expected {
					assert.ErrorIs(t, err, expected)
				}
				assert.Equal(t, committed, server.log())
			})
		})
	}
}
