package nginx_test

import (
	"flag"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

var (
	jobSize = flag.Int64("job", 500, "calls that a pool of workers makes under a limit")
	unpaced = flag.Bool("unpaced", false, "run those jobs without Pace, to compare")
)

const (
	perSecond = `
	limit_req_zone $server_port zone=all:1m rate=100r/s;
	limit_req zone=all burst=20 nodelay;
	limit_req_status %d;`
	atOnce = `
	limit_conn_zone $server_port zone=all:1m;
	limit_conn all 8;
	limit_conn_status %d;`
	proxied = `
	log_format brief $status;
	server {
		listen {addr} backlog=4096;
		access_log access.log brief;
		location / { proxy_pass http://unix:{prefix}/upstream.sock; }
	}`
)

// Neither limit sends any header, and 503 is what both refuse with by default.
func TestPacedWorkersFinishAJob(t *testing.T) {
	t.Parallel()
	const workers, work = 32, 50 * time.Millisecond
	for name, limit := range map[string]string{"limit_req": perSecond, "limit_conn": atOnce} {
		for _, status := range []int{429, 503} {
			t.Run(fmt.Sprint(name, " ", status), func(t *testing.T) {
				t.Parallel()
				n := newNginx(t)
				n.upstream(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(work) }))
				n.start(t, fmt.Sprintf(limit, status)+proxied)
				var stops resultCounts
				client := retryhttp.Wrap(nil, retryhttp.Pace(!*unpaced), stops.stops())

				startTime := time.Now()
				var taken, finished atomic.Int64
				var pool sync.WaitGroup
				for range workers {
					pool.Go(func() {
						for taken.Add(1) <= *jobSize {
							if _, err := fetch(client, request(t, "GET", "http://"+n.addr, nil)); err == nil {
								finished.Add(1)
							}
						}
					})
				}
				pool.Wait()
				took := time.Since(startTime)

				statuses := n.accessLog(t)
				sends := float64(len(statuses)) / float64(*jobSize)
				t.Logf("%d of %d finished in %.1f s, %.3f sends a call; stops: %v", finished.Load(), *jobSize, took.Seconds(), sends, stops.all())
				assert.Contains(t, statuses, fmt.Sprint(status))
				if !*unpaced {
					assert.Equal(t, *jobSize, finished.Load())
					assert.Less(t, sends, 1.5)
				}
			})
		}
	}
}
