package health

import (
	"net"
	"reflect"
	"sync"
	"time"
)

// Behind a TCP balancer a connection stays with one backend, so a run of 5xx responses
// may be the fault of the connection and not of the host.
const (
	// A connection is replaced after this many 5xx responses in a row.
	maxConnectionErrors = 3
	// A host may always lose one connection in each closeInterval.
	closeInterval = time.Second
	// A success between two errors shows that only some backends are broken, and earns
	// the credit to close one more connection. Credit is limited, and expires.
	maxCloseCredit, closeCreditTTL = 64, 5 * time.Second
	// After a connection that was closed untested proves healthy, none is for this long.
	untestedCloseBackoff = time.Minute
)

// Connections is the health of one host's connections. It is safe for concurrent use,
// and its zero value is ready.
type Connections struct {
	mu                sync.Mutex
	consecutiveErrors int // 5xx responses since the last success, or the last connection closed
	earnedCredit      int
	spentCredit       int
	creditStart       time.Time
	lastClose         time.Time
	lastNeedlessClose time.Time
	evicted           map[net.Conn]bool // HTTP/1 connections that the next retry to get them closes
}

// recordSuccessLocked ends a run of errors.
func (c *Connections) recordSuccessLocked(now time.Time) {
	if c.consecutiveErrors == 0 {
		return
	}
	c.consecutiveErrors = 0
	if now.Sub(c.creditStart) > closeCreditTTL {
		c.earnedCredit, c.spentCredit = 0, 0
		c.creditStart = now
	}
	c.earnedCredit = min(c.earnedCredit+1, maxCloseCredit)
}

// acquireCloseLocked takes the permit to close one connection, if there is one.
func (c *Connections) acquireCloseLocked(now time.Time) (granted bool) {
	switch {
	case now.Sub(c.lastClose) >= closeInterval:
		c.lastClose = now
	case c.spentCredit < c.earnedCredit && now.Sub(c.creditStart) <= closeCreditTTL:
		c.spentCredit++
	default:
		return false
	}
	c.consecutiveErrors = 0
	return true
}

// evictLocked marks conn for TakeEvicted. It cannot be closed now, because another
// request may already be using it.
func (c *Connections) evictLocked(conn net.Conn) {
	if c.evicted == nil || len(c.evicted) >= 2*maxCloseCredit { // most of them are long closed
		c.evicted = make(map[net.Conn]bool)
	}
	c.evicted[conn] = true
}

// TakeEvicted reports whether conn must be closed unused, and forgets it.
func (c *Connections) TakeEvicted(conn net.Conn) (wasEvicted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.evicted) == 0 || !isComparable(conn) || !c.evicted[conn] {
		return false
	}
	delete(c.evicted, conn)
	return true
}

func isComparable(conn net.Conn) bool { return conn != nil && reflect.ValueOf(conn).Comparable() }

// A ConnectionPlan says what one attempt does about its connection. There are two ways
// to replace one, and the zero value uses neither.
type ConnectionPlan struct {
	// CloseAfter makes the attempt the last on whichever connection it gets. That works
	// with any base, and other streams on the connection continue.
	CloseAfter bool
	// Evictor is set if the attempt should be traced. Its connection can then be evicted,
	// and it must close any that Evictor.TakeEvicted accepts. That works only over HTTP/1.
	Evictor *Connections
}

// A ConnectionResult is what one attempt showed about its connection.
type ConnectionResult struct {
	StatusCode int // 0 if there was no response
	TimedOut   bool
	Conn       net.Conn // the HTTP/1 connection, if it was traced
}

// A ConnectionTracker follows one call's attempts at one host. The zero value is ready.
type ConnectionTracker struct {
	host              *Connections
	consecutiveErrors int  // 5xx responses since the last CloseAfter
	closedCount       int  // attempts that failed with CloseAfter
	evictedLast       bool // the last attempt's connection
	timedOut          bool // the last attempt did, and its connection was not closed
}

// selectHost starts afresh if the call has moved to another host.
func (t *ConnectionTracker) selectHost(host *Connections) {
	if t.host != host {
		*t = ConnectionTracker{host: host}
	}
}

// PlanAttempt returns the plan for the call's next attempt at host.
func (t *ConnectionTracker) PlanAttempt(host *Connections, now time.Time) ConnectionPlan {
	t.selectHost(host)
	host.mu.Lock()
	defer host.mu.Unlock()
	// A timeout does not remove a silent HTTP/2 connection from the pool.
	plan := ConnectionPlan{CloseAfter: t.timedOut}
	if !plan.CloseAfter && !t.evictedLast && t.isCloseDueLocked(now) {
		plan.CloseAfter = host.acquireCloseLocked(now)
	}
	// Trace an attempt whose 5xx would complete a run, and any retry that may get an evicted connection.
	if t.consecutiveErrors >= maxConnectionErrors-1 || t.consecutiveErrors > 0 && len(host.evicted) > 0 {
		plan.Evictor = host
	}
	return plan
}

// isCloseDueLocked counts the host's run of 5xx responses and also the call's own,
// because among many connections the healthy ones keep ending the host's run.
//
// After one CloseAfter, a call has too few attempts left to see the new connection fail
// three times. So it closes that one too, untested, to reach one more backend.
func (t *ConnectionTracker) isCloseDueLocked(now time.Time) bool {
	if max(t.host.consecutiveErrors, t.consecutiveErrors) >= maxConnectionErrors {
		return true
	}
	return t.closedCount == 1 && t.consecutiveErrors == 0 && now.Sub(t.host.lastNeedlessClose) >= untestedCloseBackoff
}

// RecordResult counts the end of an attempt at host that followed plan.
func (t *ConnectionTracker) RecordResult(host *Connections, now time.Time, plan ConnectionPlan, result ConnectionResult) {
	t.selectHost(host)
	t.timedOut = result.TimedOut && !plan.CloseAfter
	t.evictedLast = false
	host.mu.Lock()
	defer host.mu.Unlock()
	switch {
	case result.StatusCode >= 500 && plan.CloseAfter:
		host.consecutiveErrors = 0 // that connection is closed, and the next has no history
		t.consecutiveErrors = 0
		t.closedCount++
	case result.StatusCode >= 500:
		host.consecutiveErrors++
		t.consecutiveErrors++
		if t.consecutiveErrors >= maxConnectionErrors && isComparable(result.Conn) {
			t.evictedLast = host.acquireCloseLocked(now)
		}
		if t.evictedLast {
			host.evictLocked(result.Conn)
		}
	case result.StatusCode > 0:
		if plan.CloseAfter && t.closedCount > 0 {
			host.lastNeedlessClose = now
		}
		t.consecutiveErrors, t.closedCount = 0, 0
		host.recordSuccessLocked(now)
	}
}
