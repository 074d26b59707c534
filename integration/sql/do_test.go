package sql_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/process"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestDo_CommitUnknownIsWrappedAsText_CommitsOnce(t *testing.T) {
	forEach(t, txClients, func(t *testing.T, f *fixture) {
		f.viaProxy(fault{word: "commit", deliver: true})
		err := retryhttp.Do(f.ctx, func(ctx context.Context) error {
			if err := f.transact(ctx, recordOnce); err != nil {
				return errors.New("placing the order: " + err.Error())
			}
			return nil
		})
		assert.ErrorContains(t, err, "commit outcome unknown")
		assert.Equal(t, 1, f.rows())
	})
}

func insertWithPgx(dsn string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, dsn)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, record)
			return err
		})
	}
}

// pgx marks a timeout as not safe to retry. It returns a lost connection's error as it is, so only
// retrysql.Transient keeps Do from repeating that; see TestCommitReplyDropped.
func TestDo_NativePgxTimesOutInCommit_RepeatsOnlyIfIdempotent(t *testing.T) {
	for isIdempotent, expectedRows := range map[bool]int{false: 1, true: 2} {
		t.Run(fmt.Sprint(isIdempotent), func(t *testing.T) {
			f := newFixture(t, pgxNative)
			dsn := f.viaProxy(fault{word: "commit", deliver: true, beforeCut: func() { <-f.ctx.Done() }})

			err := retryhttp.Do(f.ctx, insertWithPgx(dsn), retryhttp.Idempotent(isIdempotent), retryhttp.AttemptTimeout(2*time.Second))

			assert.Equal(t, isIdempotent, err == nil, err)
			assert.Equal(t, expectedRows, f.rows())
		})
	}
}

func TestDo_NativePgxCannotConnect_IsRetried(t *testing.T) {
	err := retryhttp.Do(retryhttptest.SkipWaits(t.Context()), insertWithPgx(postgres.dsn(process.FreeAddr(t), password, "public")))

	gaveUp, found := errors.AsType[*retryhttp.Error](err)
	require.True(t, found, err)
	assert.Equal(t, retryhttp.ReasonMaxAttempts, gaveUp.Reason)
}
