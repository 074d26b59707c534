package health

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestConnections_ClosePermits_OneASecondAndOneForEachRecovery(t *testing.T) {
	t.Parallel()
	var c Connections
	recordRecovery := func(seconds float64) {
		c.consecutiveErrors = 1
		c.recordSuccessLocked(toTime(seconds))
	}
	assert.True(t, c.acquireCloseLocked(startTime))
	assert.False(t, c.acquireCloseLocked(toTime(0.9)))
	recordRecovery(0.9)
	assert.True(t, c.acquireCloseLocked(toTime(0.9)))
	assert.False(t, c.acquireCloseLocked(toTime(0.9)))

	recordRecovery(0.9)
	assert.True(t, c.acquireCloseLocked(toTime(10)))
	assert.False(t, c.acquireCloseLocked(toTime(10)), "the credit has expired")
}

func TestConnectionTracker_NeedlessClose_SuspendsUntestedCloses(t *testing.T) {
	t.Parallel()
	host := &Connections{lastNeedlessClose: toTime(10)}
	tracker := ConnectionTracker{host: host, closedCount: 1}
	assert.False(t, tracker.PlanAttempt(host, toTime(20)).CloseAfter)
	assert.True(t, tracker.PlanAttempt(host, toTime(70)).CloseAfter)
}

func TestConnectionTracker_Failures_ReplaceTheConnection(t *testing.T) {
	t.Parallel()
	conn := new(net.TCPConn)
	for name, c := range map[string]struct {
		result              ConnectionResult
		count               int
		closeAfter, evicted bool
	}{
		"two errors":           {ConnectionResult{StatusCode: 500}, 2, false, false},
		"three errors":         {ConnectionResult{StatusCode: 500}, 3, true, false},
		"three errors, traced": {ConnectionResult{StatusCode: 500, Conn: conn}, 3, false, true},
		"one timeout":          {ConnectionResult{TimedOut: true}, 1, true, false},
		"rate limits":          {ConnectionResult{StatusCode: 429}, 5, false, false},
	} {
		var host Connections
		var tracker ConnectionTracker
		for range c.count {
			tracker.RecordResult(&host, startTime, tracker.PlanAttempt(&host, startTime), c.result)
		}
		assert.Equal(t, c.closeAfter, tracker.PlanAttempt(&host, startTime).CloseAfter, name)
		assert.Equal(t, c.evicted, host.TakeEvicted(conn), name)
	}
}
