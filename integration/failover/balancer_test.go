package failover_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/process"
)

// balance puts HAProxy in TCP mode in front of the fleet, and returns its URL.
// It gives connections to the backends in turn, starting with the first.
func (f *fleet) balance() string {
	settings := "mode tcp\nbalance roundrobin\n"
	for i, addr := range f.addrs {
		settings += fmt.Sprintf("server backend%d %s\n", i, addr)
	}
	return "http://" + process.HAProxy(f.t, settings)
}

// This shows that the tests below have a fault to overcome.
func TestBareTransportStaysWithABrokenBackend(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, base *http.Transport) {
		c := newCaller(base, startFleet(t, broken, healthy, healthy).balance())
		c.callMany("GET", 50)
		assert.Len(t, c.failed["GET"], 50)
	})
}

func TestReadsLeaveABrokenBackend(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, base http.RoundTripper) {
		c := newCaller(retryhttp.New(base), startFleet(t, broken, healthy, healthy).balance())
		for i := 0; i < 50 && !t.Failed(); i++ {
			c.call("GET")
			assert.Empty(t, c.failed)
		}
	}
	forEachProtocol(t, func(t *testing.T, base *http.Transport) { test(t, base) })
	t.Run("nil base", func(t *testing.T) {
		t.Parallel()
		test(t, nil)
	})
}

func TestWritesLeaveABrokenBackendAfterTheFirstFew(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, base *http.Transport) {
		f := startFleet(t, broken, healthy, healthy)
		c := newCaller(retryhttp.New(base), f.balance())

		c.callMany("POST", 50)

		assert.InDelta(t, 3, len(c.failed["POST"]), 1)
		c.assertOrdersAppliedOnce(f)
	})
}

// Concurrent callers on HTTP/1.1 hold a pool of connections, a third of them bad.
func TestConcurrentReadsLeaveABrokenBackend(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, func(t *testing.T, base *http.Transport) {
		f := startFleet(t, broken, healthy, healthy)
		c := newCaller(retryhttp.New(base), f.balance())
		stop := c.load(t)
		assert.Eventually(t, func() bool {
			return c.servedBy(f.addrs[1])+c.servedBy(f.addrs[2]) >= 2000
		}, process.Timeout, 5*time.Millisecond)
		stop()

		t.Logf("%d of %d POSTs failed", len(c.failed["POST"]), c.orders)
		assert.Empty(t, c.failed["GET"])
		assert.Less(t, len(c.failed["POST"]), c.orders/10)
		c.assertOrdersAppliedOnce(f)
	})
}

func TestOutageIsNotAStormOfHandshakes(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, base *http.Transport) {
		var dials atomic.Int32
		base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, addr)
		}
		c := newCaller(retryhttp.New(base), startFleet(t, broken, broken, broken).balance())

		startTime := time.Now()
		c.callMany("POST", 500)

		assert.Len(t, c.failed["POST"], 500)
		assert.LessOrEqual(t, float64(dials.Load()), 3+time.Since(startTime).Seconds(), "about one a second")
	})
}
