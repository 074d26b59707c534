package sql_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retrysql"
)

func recordOnce(s session) error { return s.exec(record) }

// assertRecovered checks the outcome of a connection lost before COMMIT. Do
// cannot know that it was before, so it must not retry.
func assertRecovered(t *testing.T, f *fixture, err error) {
	t.Helper()
	if f.client == pgxNative {
		assert.Error(t, err)
		assert.Empty(t, f.retried)
		assert.Zero(t, f.rows())
		return
	}
	assert.NoError(t, err)
	assert.Len(t, f.retried, 1)
	assert.Equal(t, 1, f.rows())
}

func TestKilledBackend(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		assertRecovered(t, f, f.run(func(s session) error {
			require.NoError(t, s.exec(record))
			if s.attempt == 1 {
				var id int
				require.NoError(t, s.queryRow(f.server.sessionID).Scan(&id))
				f.exec(fmt.Sprintf(f.server.kill, id))
			}
			return s.exec(formatIncrement(1))
		}))
	})
}

func TestStatementReplyDropped(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		f.viaProxy(fault{word: "writes values (1)", deliver: true})
		assertRecovered(t, f, f.run(recordOnce))
	})
}

// assertNotRepeated runs a transaction whose COMMIT gets no answer. Tx must hold
// even against a rule that retries everything.
func assertNotRepeated(t *testing.T, f *fixture) error {
	t.Helper()
	if f.client == pgxNative {
		err := f.run(recordOnce)
		assert.Error(t, err)
		assert.Empty(t, f.retried)
		return err
	}
	anything := retryhttp.RetryIf(func(retryhttp.Attempt) bool { return true })
	err := retryhttp.Do(f.ctx, func(context.Context) error { return f.run(recordOnce, anything) }, anything)
	assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
	assert.Empty(t, f.retried)
	return err
}

func TestCommitReplyDropped(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		f.viaProxy(fault{word: "commit", deliver: true})
		t.Log(assertNotRepeated(t, f))
		assert.Equal(t, 1, f.rows())
	})
}

func TestCommitRequestDropped(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		f.viaProxy(fault{word: "commit"})
		t.Log(assertNotRepeated(t, f))
		assert.Zero(t, f.rows())
	})
}

func TestCancellationDuringCommit(t *testing.T) {
	forEach(t, txClients, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		returned, markReturned := context.WithCancel(f.ctx)
		f.viaProxy(fault{word: "commit", deliver: true, beforeCut: func() {
			cancel()
			<-returned.Done()
		}})
		err := f.transact(ctx, recordOnce)
		assert.NoError(t, returned.Err(), "Tx waited for the connection to break")
		markReturned()
		assert.ErrorIs(t, err, retrysql.ErrCommitUnknown)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, 1, f.rows())
	})
}

func TestBeginOutlastsARestart(t *testing.T) {
	for _, c := range allClients {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, c)
			expected := 1
			if c != pgxNative { // Do does not retry the failure of a pooled connection.
				require.NoError(t, f.run(recordOnce))
				expected++
			}
			f.other.SetMaxIdleConns(0)
			c.server.stop()

			var starting sync.WaitGroup
			start := sync.OnceFunc(func() { starting.Go(func() { assert.NoError(t, c.server.start()) }) })
			// How long a start takes depends on the machine, so attempts are not the limit.
			err := f.run(recordOnce, retryhttp.MaxAttempts(2000), onRetry(func(e retryhttp.Event) {
				if e.Number >= 2 {
					start()
				}
			}))
			start()
			starting.Wait()

			assert.NoError(t, err)
			assert.NotEmpty(t, f.retried)
			assert.Equal(t, expected, f.rows())
		})
	}
}

func TestWrongPasswordIsNotRetried(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		f.transact = f.open(t, f.server.dsn(f.server.addr, "wrong", f.schema))
		assert.ErrorContains(t, f.run(recordOnce), f.server.wrongPassword)
		assert.Empty(t, f.retried)
		assert.Zero(t, f.rows())
	})
}
