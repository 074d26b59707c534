package defaulttransport

import (
	"context"
	"hash/maphash"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	// maxCoreRequests is the number of idle connections that the core pool keeps for a
	// host. The connection of any further request would be closed after one use.
	maxCoreRequests = http.DefaultMaxIdleConnsPerHost
	// overflowIdleTimeout covers the gap between the bursts of a busy program. It is also
	// how long an idle overflow connection can occupy a server's connection limit.
	overflowIdleTimeout = 250 * time.Millisecond
	// reuseGracePeriod is the time in which a caller that works in a loop starts its next request.
	reuseGracePeriod = 10 * time.Millisecond
	// These bound the file descriptors that a burst leaves open.
	maxOverflowIdleConns, maxOverflowIdleConnsPerHost = 1024, 256
	// hostSlotCount makes it unlikely that two busy hosts share a slot.
	hostSlotCount = 1024
)

// hasDefaultPoolSize reports whether the program has left the limits for each host unset.
// A second pool would exceed any that it has set.
func hasDefaultPoolSize(t *http.Transport) bool {
	return t.MaxIdleConnsPerHost == 0 && t.MaxConnsPerHost == 0 && !t.DisableKeepAlives
}

func configureOverflow(pool *http.Transport) {
	pool.MaxIdleConns = maxOverflowIdleConns
	pool.MaxIdleConnsPerHost = maxOverflowIdleConnsPerHost
	if pool.IdleConnTimeout <= 0 || pool.IdleConnTimeout > overflowIdleTimeout {
		pool.IdleConnTimeout = overflowIdleTimeout
	}
}

// An overflowRequest traces one request in the overflow pool. It closes the pool's idle
// connections in the two cases where their number would do harm.
type overflowRequest struct {
	pool      *http.Transport
	slot      *hostSlot
	startTime time.Time
	sendCount atomic.Int32
	isReused  atomic.Bool // the connection of the latest send
}

// withOverflowTrace returns the context for a request to load's origin through pool.
func withOverflowTrace(ctx context.Context, pool *http.Transport, load hostLoad) context.Context {
	load.slot.overflowStartCount.Add(1)
	request := &overflowRequest{pool: pool, slot: load.slot, startTime: time.Now()}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: request.limitResends, PutIdleConn: request.releaseServerSlots})
}

// limitResends makes the send after the first resend use a new connection.
//
// net/http resends an idempotent request for as long as reused connections break. If the
// request itself breaks them, as when a handler panics, the server would otherwise
// receive it once for each idle connection.
func (r *overflowRequest) limitResends(info httptrace.GotConnInfo) {
	r.isReused.Store(info.Reused)
	if r.sendCount.Add(1) > 1 {
		r.pool.CloseIdleConnections()
	}
}

// releaseServerSlots closes the idle connections early after a slow request on a new
// connection, unless another request follows at once.
//
// Such a request may have waited in the accept queue of a server at its connection limit.
// Each further group of requests in that queue would wait for another overflowIdleTimeout.
func (r *overflowRequest) releaseServerSlots(putErr error) {
	if putErr != nil || r.isReused.Load() || time.Since(r.startTime) < overflowIdleTimeout {
		return
	}
	startCount := r.slot.overflowStartCount.Load()
	time.AfterFunc(reuseGracePeriod, func() {
		if r.slot.overflowStartCount.Load() == startCount {
			r.pool.CloseIdleConnections()
		}
	})
}

// A hostLoadTable holds what the choice of pool depends on, in slots indexed by a hash
// of the origin. Every request uses it, so it has no lock and no entries to allocate or
// evict. A collision only moves some requests to the other pool. The zero value is ready.
type hostLoadTable [hostSlotCount]hostSlot

type hostSlot struct {
	coreRequestCount   atomic.Int64  // the requests in the core pool that await their response
	overflowStartCount atomic.Uint64 // the requests ever started in the overflow pool
	http1Origin        atomic.Uint64 // the hash of the origin, if its latest response was HTTP/1
}

// A hostLoad is one origin's view of its slot.
type hostLoad struct {
	slot       *hostSlot
	originHash uint64
}

var originSeed = maphash.MakeSeed()

func (t *hostLoadTable) getLoad(u *url.URL) hostLoad {
	originHash := maphash.Comparable(originSeed, [2]string{u.Scheme, u.Host})
	return hostLoad{slot: &t[originHash%hostSlotCount], originHash: originHash}
}

// shouldOverflow reports whether the core pool is full for an origin that is known to
// use HTTP/1. Over HTTP/2, the core pool's one connection serves any burst.
func (l hostLoad) shouldOverflow() bool {
	return l.slot.coreRequestCount.Load() >= maxCoreRequests && l.slot.http1Origin.Load() == l.originHash
}

func (l hostLoad) addCoreRequests(delta int64) { l.slot.coreRequestCount.Add(delta) }

func (l hostLoad) recordProtocol(protoMajor int) {
	if protoMajor == 1 {
		l.slot.http1Origin.Store(l.originHash)
	} else {
		l.slot.http1Origin.CompareAndSwap(l.originHash, 0)
	}
}
