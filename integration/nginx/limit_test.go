package nginx_test

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

var (
	batch = flag.Int("batch", 50, "calls that start together against limit_req")
	limit = flag.Int("limit", 50, "requests a second that limit_req allows")
)

const limited = `
	limit_req_zone $server_port zone=all:1m rate=%dr/s;
	map $limit_req_status $retry_after { REJECTED %q; }
	log_format brief $status;
	server {
		listen {addr} backlog=4096;
		access_log access.log brief;
		limit_req zone=all burst=10 nodelay;
		limit_req_status %d;
		add_header Retry-After $retry_after always;
	}`

func TestBatchFinishesUnderLimitReq(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name       string
		status     int
		retryAfter string
	}{
		{"503", 503, ""},
		{"503 with Retry-After", 503, "1"},
		{"429", 429, ""},
		{"429 with Retry-After", 429, "1"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			n := newNginx(t)
			n.write(t, "item", []byte("content"))
			n.start(t, fmt.Sprintf(limited, *limit, tc.retryAfter, tc.status))
			var stops, results resultCounts
			client := retryhttp.Wrap(nil, stops.stops())

			startTime := time.Now()
			var calls sync.WaitGroup
			for range *batch {
				calls.Go(func() {
					if actual, err := fetch(client, request(t, "GET", "http://"+n.addr+"/item", nil)); err == nil {
						results.add(actual.body)
					}
				})
			}
			calls.Wait()
			took := time.Since(startTime)

			statuses := n.accessLog(t)
			t.Logf("%d of %d finished in %.1f s with %d requests; stops: %v",
				results.of("content"), *batch, took.Seconds(), len(statuses), stops.all())
			assert.Equal(t, *batch, results.of("content"))
			assert.Contains(t, statuses, fmt.Sprint(tc.status))
			assert.LessOrEqual(t, len(statuses), 3**batch)
		})
	}
}
