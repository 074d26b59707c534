package sql_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

func TestContendedIncrementsAllSucceed(t *testing.T) {
	for _, load := range []struct {
		workers, each int
		clients       []client
	}{
		{8, 25, allClients},
		{32, 25, allClients},
		{32, 200, []client{pgxStdlib, goMySQL}}, // one for each server, to save time
	} {
		t.Run(fmt.Sprintf("%dx%d", load.workers, load.each), func(t *testing.T) {
			if testing.Short() && load.each > 25 {
				t.Skip("takes several seconds")
			}
			forEach(t, load.clients, func(t *testing.T, f *fixture) { runContendedWorkers(t, f, load.workers, load.each) })
		})
	}
}

func runContendedWorkers(t *testing.T, f *fixture, workers, each int) {
	// Until all have read the row none writes it, so a conflict is certain.
	var allRead, running sync.WaitGroup
	allRead.Add(workers)
	mostAttempts := make([]int, workers)
	start := time.Now()
	for worker := range workers {
		running.Go(func() {
			arrive := sync.OnceFunc(allRead.Done)
			defer arrive()
			for range each {
				assert.NoError(t, f.run(func(s session) error {
					mostAttempts[worker] = max(mostAttempts[worker], s.attempt)
					var n int
					if err := s.queryRow("SELECT n FROM counters WHERE id = 1").Scan(&n); err != nil {
						return err
					}
					arrive()
					allRead.Wait()
					return s.exec(fmt.Sprintf("UPDATE counters SET n = %d WHERE id = 1", n+1))
				}))
			}
		})
	}
	running.Wait()
	t.Logf("%s: %v, %d retries, at most %d attempts",
		f.name, time.Since(start).Round(time.Millisecond), len(f.retried), slices.Max(mostAttempts))
	assert.Equal(t, workers*each, f.total())
	assert.GreaterOrEqual(t, len(f.retried), workers-1)
}

// deadlock runs two transactions that take the same two locks in opposite order.
func deadlock(t *testing.T, f *fixture) {
	var bothLocked, running sync.WaitGroup
	bothLocked.Add(2)
	for _, ids := range [][2]int{{1, 2}, {2, 1}} {
		running.Go(func() {
			arrive := sync.OnceFunc(bothLocked.Done)
			defer arrive()
			assert.NoError(t, f.run(func(s session) error {
				if err := s.execAll(record, formatIncrement(ids[0])); err != nil {
					return err
				}
				arrive()
				bothLocked.Wait()
				return s.exec(formatIncrement(ids[1]))
			}))
		})
	}
	running.Wait()
}

func TestDeadlockIsRetried(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		deadlock(t, f)
		assert.ErrorContains(t, f.firstRetried(), f.server.deadlock)
		assert.Equal(t, 2, f.rows())
		assert.Equal(t, 4, f.total())
	})
}

// MariaDB undoes only the statement that timed out, so the row recorded before
// it shows whether the whole transaction was rolled back.
func TestLockTimeoutIsRetried(t *testing.T) {
	forEach(t, allClients, func(t *testing.T, f *fixture) {
		openOtherSession := f.openOtherSession("BEGIN", formatIncrement(1))
		require.NoError(t, f.run(func(s session) error {
			return s.execAll(f.server.lockBriefly, record, formatIncrement(1))
		}, onRetry(func(retryhttp.Event) { openOtherSession("ROLLBACK") })))
		assert.ErrorContains(t, f.firstRetried(), f.server.lockTimeout)
		assert.Equal(t, 1, f.rows())
	})
}

func TestAttemptTimeoutOnALockIsRetried(t *testing.T) {
	forEach(t, txClients, func(t *testing.T, f *fixture) {
		openOtherSession := f.openOtherSession("BEGIN", formatIncrement(1))
		require.NoError(t, f.run(func(s session) error { return s.execAll(record, formatIncrement(1)) },
			retryhttp.AttemptTimeout(time.Second), onRetry(func(retryhttp.Event) { openOtherSession("ROLLBACK") })))
		assert.NotEmpty(t, f.retried)
		assert.Equal(t, 1, f.rows())
	})
}

func TestSerializationFailureAtCommitIsRetried(t *testing.T) {
	const readBoth = "SELECT SUM(n) FROM counters"
	forEach(t, postgresClients, func(t *testing.T, f *fixture) {
		openOtherSession := f.openOtherSession("BEGIN ISOLATION LEVEL SERIALIZABLE", readBoth, formatIncrement(2))
		require.NoError(t, f.run(func(s session) error {
			require.NoError(t, s.execAll(record, readBoth, formatIncrement(1)))
			openOtherSession("COMMIT")
			return nil
		}))
		assert.ErrorContains(t, f.firstRetried(), "40001")
		assert.Equal(t, 1, f.rows())
	})
}

// Had the refusal left the transaction open, the next BEGIN would commit it.
func TestMariaDBLockTimeoutAtCommitIsRetried(t *testing.T) {
	f := newFixture(t, goMySQL)
	openOtherSession := f.openOtherSession()
	defer openOtherSession("UNLOCK TABLES")
	require.NoError(t, f.run(func(s session) error {
		require.NoError(t, s.execAll(f.server.lockBriefly, record))
		if s.attempt == 1 {
			openOtherSession("FLUSH TABLES WITH READ LOCK")
		}
		return nil
	}, onRetry(func(retryhttp.Event) { openOtherSession("UNLOCK TABLES") })))
	assert.ErrorContains(t, f.firstRetried(), f.server.lockTimeout)
	assert.Equal(t, 1, f.rows())
}
