package transfers_test

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/integration/internal/relay"
)

const mib = 1 << 20

// newRandomBytes returns bytes that do not compress, and that differ for each seed.
func newRandomBytes(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// bare returns a transport with no retries, and a connection pool of its own.
func bare(t *testing.T) *http.Transport {
	transport := new(http.Transport)
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// quickly shortens the waits of a test that is meant to run out of attempts.
var quickly = retryhttp.Backoff(backoff.Constant(time.Millisecond))

// connectionBreaker breaks connections by a plan. It cuts the first connection that carries
// plan[0] bytes in one direction, then the first that carries plan[1], and so on.
type connectionBreaker struct {
	mu   sync.Mutex
	plan []int
	made int
}

func cutAt(plan ...int) *connectionBreaker { return &connectionBreaker{plan: plan} }

// cuts returns the number of cuts made so far.
func (c *connectionBreaker) cuts() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made
}

// serve runs handler behind the cutter, and returns the address to call.
func (c *connectionBreaker) serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return relay.Start(t, server.Listener.Addr().String(), func() (requests, replies relay.Filter) {
		return c.filter(), c.filter()
	})
}

func (c *connectionBreaker) filter() relay.Filter {
	carried := 0
	return func(data []byte) int {
		c.mu.Lock()
		defer c.mu.Unlock()
		before := carried
		carried += len(data)
		if c.made == len(c.plan) || carried <= c.plan[c.made] {
			return len(data)
		}
		c.made++
		return max(c.plan[c.made-1]-before, 0)
	}
}
