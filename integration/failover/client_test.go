package failover_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/integration/internal/process"
)

// forEachProtocol runs test in parallel, with a base for HTTP/1.1 and one for HTTP/2.
func forEachProtocol(t *testing.T, test func(*testing.T, *http.Transport)) {
	for name, enable := range map[string]func(*http.Protocols, bool){
		"HTTP1": (*http.Protocols).SetHTTP1,
		"HTTP2": (*http.Protocols).SetUnencryptedHTTP2,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := &http.Transport{Protocols: new(http.Protocols), MaxIdleConnsPerHost: callers}
			enable(base.Protocols, true)
			t.Cleanup(base.CloseIdleConnections)
			test(t, base)
		})
	}
}

// caller sends requests to one URL, and keeps count of the results.
type caller struct {
	transport http.RoundTripper
	url       string

	mu        sync.Mutex
	orders    int
	confirmed []string           // the orders that got a 200
	served    map[string]int     // successes, by the backend's address
	failed    map[string][]error // by method
	hostsSeen map[string]string  // the last Host header, by the backend's address
}

func newCaller(transport http.RoundTripper, url string) *caller {
	return &caller{
		transport: transport, url: url,
		served: make(map[string]int), failed: make(map[string][]error), hostsSeen: make(map[string]string),
	}
}

// call makes one request. Each POST carries a new order, and no idempotency key.
func (c *caller) call(method string) {
	var order string
	if method == "POST" {
		c.mu.Lock()
		c.orders++
		order = fmt.Sprint("order-", c.orders)
		c.mu.Unlock()
	}
	header, err := c.send(method, order)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failed[method] = append(c.failed[method], err)
		return
	}
	c.served[header.Get("Served-By")]++
	c.hostsSeen[header.Get("Served-By")] = header.Get("Host-Seen")
	if order != "" {
		c.confirmed = append(c.confirmed, order)
	}
}

func (c *caller) callMany(method string, n int) {
	for range n {
		c.call(method)
	}
}

func (c *caller) send(method, body string) (http.Header, error) {
	ctx, cancel := context.WithTimeout(context.Background(), process.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := (&http.Client{Transport: c.transport}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if _, err = io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode != 200 {
		err = fmt.Errorf("status %d", resp.StatusCode)
	}
	return resp.Header, err
}

func (c *caller) servedBy(addr string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.served[addr]
}

// assertOrdersAppliedOnce checks that no order was repeated, and that no
// confirmed order was lost.
func (c *caller) assertOrdersAppliedOnce(f *fleet) {
	applied := f.applied()
	for order, times := range applied {
		assert.Equal(f.t, 1, times, order)
	}
	for _, order := range c.confirmed {
		assert.NotZero(f.t, applied[order], order)
	}
}
