package failover_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/process"
)

const callers = 8

// failingOver returns a caller that addresses the first backend, and may use them all.
func (f *fleet) failingOver(base http.RoundTripper, opts ...retryhttp.Option) *caller {
	return newCaller(retryhttp.New(base, append(opts, retryhttp.Failover(f.origins()...))...), f.origins()[0])
}

// load sends GETs and POSTs from several goroutines, until stop is called.
func (c *caller) load(t *testing.T) (stop func()) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*process.Timeout)
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for ctx.Err() == nil {
				c.call("GET")
				c.call("POST")
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestCallsFollowOriginsThatAreKilledAndRestarted(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, func(t *testing.T, base *http.Transport) {
		f := startFleet(t, healthy, healthy, healthy)
		c := f.failingOver(base)
		awaitTrafficAt := func(i int) {
			expected := c.servedBy(f.addrs[i]) + 200
			require.Eventually(t, func() bool { return c.servedBy(f.addrs[i]) >= expected }, process.Timeout, 5*time.Millisecond)
		}
		stop := c.load(t)

		awaitTrafficAt(0)
		assert.Zero(t, c.servedBy(f.addrs[1])+c.servedBy(f.addrs[2]), "all is well, so calls go where they were sent")
		f.kill(0)
		awaitTrafficAt(1)
		f.kill(1)
		awaitTrafficAt(2)
		f.start(0, healthy)
		awaitTrafficAt(0)
		stop()

		t.Logf("%d of %d POSTs failed: %v", len(c.failed["POST"]), c.orders, c.failed["POST"])
		assert.Empty(t, c.failed["GET"])
		// At each of the two kills, a caller may lose the POST that it has in
		// flight, and one more on a connection that is not yet known to be dead.
		assert.LessOrEqual(t, len(c.failed["POST"]), 2*2*callers)
		c.assertOrdersAppliedOnce(f)
		for _, addr := range f.addrs {
			assert.Equal(t, addr, c.hostsSeen[addr])
		}
	})
}

func TestNoWriteIsLostToOriginsThatRefuseConnections(t *testing.T) {
	forEachProtocol(t, func(t *testing.T, base *http.Transport) {
		f := startFleet(t, healthy, healthy, healthy)
		f.kill(0)
		f.kill(1)
		c := f.failingOver(base)

		c.callMany("POST", 50)

		assert.Equal(t, 50, c.servedBy(f.addrs[2]), c.failed)
		c.assertOrdersAppliedOnce(f)
	})
}

func TestCallsLeaveAnOriginThatIsUpButFailing(t *testing.T) {
	t.Parallel()
	for _, health := range []string{broken, silent} {
		t.Run(health, func(t *testing.T) {
			t.Parallel()
			forEachProtocol(t, func(t *testing.T, base *http.Transport) {
				f := startFleet(t, health, healthy)
				reader := f.failingOver(base, retryhttp.AttemptTimeout(500*time.Millisecond))
				writer := f.failingOver(base, retryhttp.AttemptTimeout(500*time.Millisecond))

				reader.callMany("GET", 50)
				writer.callMany("POST", 50)

				assert.Empty(t, reader.failed)
				assert.NotEmpty(t, writer.failed, "a write that the unhealthy origin applied must fail")
				assert.LessOrEqual(t, len(writer.failed["POST"]), 10)
				writer.assertOrdersAppliedOnce(f)
			})
		})
	}
}

func TestDownloadFinishesOnAnotherOrigin(t *testing.T) {
	content := file()
	for name, path := range map[string]string{"with an ETag": "/file?etag=v1", "with no validator": "/file"} {
		t.Run(name, func(t *testing.T) {
			forEachProtocol(t, func(t *testing.T, base *http.Transport) {
				f := startFleet(t, healthy, healthy)
				client := &http.Client{Transport: retryhttp.New(base, retryhttp.Failover(f.origins()...), retryhttp.ResumeWithoutValidator(path == "/file"))}
				resp, err := client.Get(f.origins()[0] + path)
				require.NoError(t, err)
				defer resp.Body.Close()
				var actual bytes.Buffer
				_, err = io.CopyN(&actual, resp.Body, 1<<20)
				require.NoError(t, err)

				f.kill(0)
				_, err = actual.ReadFrom(resp.Body)

				require.NoError(t, err)
				assert.True(t, bytes.Equal(content, actual.Bytes()))
			})
		})
	}
}
