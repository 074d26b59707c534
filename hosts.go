package retryhttp

import (
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/budget"
	"github.com/retryhttp/retryhttp/internal/concurrency"
	"github.com/retryhttp/retryhttp/internal/defaulttransport"
	"github.com/retryhttp/retryhttp/internal/health"
	"github.com/retryhttp/retryhttp/internal/hedge"
	"github.com/retryhttp/retryhttp/internal/hoststate"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/latency"
)

// A hostState is what a Transport knows about one origin. Each part has its own lock.
// The origins of a failover group share the budgets and the latency of its first origin.
type hostState struct {
	origin      health.Origin
	connections health.Connections
	concurrency atomic.Pointer[concurrency.Limiter] // nil until a call uses LimitConcurrency

	budget      budget.Budget
	hedgeBudget hedge.Budget
	latency     latency.Record

	waitingCalls [len(waitReasons)]atomic.Int64 // by the index of the reason
}

func newHostState() *hostState {
	host := new(hostState)
	host.budget.Init()
	return host
}

// IsInUse is part of [hoststate.State].
func (h *hostState) IsInUse() bool {
	for i := range h.waitingCalls {
		if h.waitingCalls[i].Load() > 0 {
			return true
		}
	}
	return h.budget.IsInUse()
}

// HasPendingReset is part of [hoststate.State].
func (h *hostState) HasPendingReset(now time.Time) bool {
	return !h.origin.TakeSnapshot(now).DelayEnd.IsZero()
}

// A hostRegistry holds the origins that have failed recently, or that an option needs
// state for. A healthy origin with default options has no entry.
type hostRegistry struct {
	table hoststate.Table[*hostState]
}

// FindOrigin implements [health.Registry].
func (r *hostRegistry) FindOrigin(key hoststate.Key) *health.Origin {
	if host := r.table.Find(key); host != nil {
		return &host.origin
	}
	return nil
}

// A hostLookup is a call's latest lookup in the registry. One attempt needs the same host several times.
type hostLookup struct {
	key       hoststate.Key
	host      *hostState
	isTouched bool // its TTL was restarted
}

// findHost returns nil if the origin has no state.
func (c *call) findHost(key hoststate.Key) *hostState {
	if c.lookup.host != nil && c.lookup.key == key {
		return c.lookup.host
	}
	host := c.transport.hosts.table.Find(key)
	if host != nil {
		c.lookup = hostLookup{key: key, host: host}
	}
	return host
}

// findGroupHost returns the state that the call's origins share, or nil.
func (c *call) findGroupHost() *hostState {
	if c.transport.hosts.table.IsEmpty() {
		return nil
	}
	return c.findHost(c.picker.GetGroupKey())
}

func (c *call) getOrCreateHost(key hoststate.Key) *hostState {
	if !c.lookup.isTouched || c.lookup.key != key {
		c.lookup = hostLookup{key, c.transport.hosts.table.GetOrCreate(key, time.Now(), newHostState), true}
	}
	return c.lookup.host
}

// selectOrigins gives the call's picker the origin of c.req, and the last declared failover group that holds it.
func (c *call) selectOrigins() error {
	primary := health.NewEndpoint(c.req.URL)
	var selected *health.Group
	for group := range c.policy.groups.iterateNewestFirst() {
		if err := group.GetError(); err != nil {
			return err
		}
		if selected == nil && group.HasOrigin(primary.Key) {
			selected = group
		}
	}
	c.picker.Init(primary, selected)
	return nil
}

// recordResult reports an attempt to all the state that outlives the call.
func (c *call) recordResult(result *attemptResult) {
	c.permits.concurrency.Release(result.outcome)
	c.recordEndpointResult(result)
	c.write.recordResult(result)
	rateLimited := c.recordRateLimitResult(result)
	switch {
	case rateLimited:
		c.permits.budget.End() // or the budget would count the attempt as a slow success
	case result.Resuming && result.succeeded: // the download tells the budget, once bytes have arrived
	default:
		c.recordBudgetResult(result)
	}
}

// recordEndpointResult reports on the origin and the connection of one attempt.
func (c *call) recordEndpointResult(result *attemptResult) {
	host := c.findHost(result.endpoint.Key)
	if result.outcome != hoststate.Success && result.outcome != hoststate.Canceled {
		host = c.getOrCreateHost(result.endpoint.Key)
	}
	if host == nil {
		return
	}
	now := time.Now()
	originResult := health.Result{
		Outcome:        result.outcome,
		RequestedDelay: result.delay.requested,
		EstimatedDelay: result.delay.estimated,
		Credential:     httpmsg.HashCredentials(c.req),
	}
	connectionResult := health.ConnectionResult{StatusCode: result.getStatusCode(), TimedOut: result.timedOut}
	var plan health.ConnectionPlan
	if state := result.state; state != nil {
		originResult.Send = state.originSend
		originResult.SendTime = state.sendTime
		plan = state.connectionPlan
		conn, hostPort := state.GetConn()
		if state.mayChangeConn && result.Response != nil && result.Response.ProtoMajor == 1 {
			connectionResult.Conn = conn
		}
		if result.outcome.IsError() {
			defaulttransport.RecordFailure(state.base, hostPort, conn)
		}
	}
	c.connections.RecordResult(&host.connections, now, plan, connectionResult)
	change := host.origin.RecordResult(now, originResult)
	c.reportOriginChange(change, result)
}
