package hoststate

import (
	"maps"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

type testState struct {
	inUse     bool
	resetTime time.Time
}

func (s *testState) IsInUse() bool                      { return s.inUse }
func (s *testState) HasPendingReset(now time.Time) bool { return s.resetTime.After(now) }

func newTestKey(index int) Key { return Key{Host: strconv.Itoa(index)} }

func touchEntry(table *Table[*testState], index int) *testState {
	return table.GetOrCreate(newTestKey(index), time.Now(), func() *testState { return new(testState) })
}

func TestTable_IdleEntry_ExpiresUnlessNeeded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var table Table[*testState]
		const idle, refreshed, inUse, awaitingReset = 0, 1, 2, 3
		touchEntry(&table, idle)
		touchEntry(&table, refreshed)
		touchEntry(&table, inUse).inUse = true
		touchEntry(&table, awaitingReset).resetTime = time.Now().Add(time.Hour)
		time.Sleep(IdleTTL)
		assert.NotNil(t, table.Find(newTestKey(idle)), "Find must not restart the TTL")
		touchEntry(&table, refreshed)
		time.Sleep(time.Second)

		assert.Nil(t, table.Find(newTestKey(idle)))
		assert.Len(t, maps.Collect(table.All(time.Now())), 3)
		table.Find(newTestKey(inUse)).inUse = false
		time.Sleep(time.Hour)
		assert.Empty(t, maps.Collect(table.All(time.Now())))
		assert.True(t, table.IsEmpty())
	})
}

func TestTable_Full_EvictsLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var table Table[*testState]
		active, inUse := touchEntry(&table, -1), touchEntry(&table, -2)
		inUse.inUse = true
		const insertCount = 3 * MaxEntries
		for index := range insertCount {
			time.Sleep(time.Millisecond)
			touchEntry(&table, index).resetTime = time.Now().Add(time.Hour)
			touchEntry(&table, -1)
		}
		assert.LessOrEqual(t, len(maps.Collect(table.All(time.Now()))), MaxEntries)
		assert.Same(t, active, table.Find(newTestKey(-1)))
		assert.Same(t, inUse, table.Find(newTestKey(-2)))
		assert.Nil(t, table.Find(newTestKey(0)))
		assert.NotNil(t, table.Find(newTestKey(insertCount-MaxEntries/2)))
	})
}

func TestTable_ConcurrentCreation_YieldsOneState(t *testing.T) {
	t.Parallel()
	var table Table[*testState]
	var states [8][100]*testState
	var workers sync.WaitGroup
	for worker := range states {
		workers.Go(func() {
			for index := range states[worker] {
				states[worker][index] = touchEntry(&table, index)
			}
		})
	}
	workers.Wait()
	for worker := range states {
		assert.True(t, states[worker] == states[0], "worker %d got another state", worker)
	}
}
