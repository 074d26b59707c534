package nginx_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

// writeLog counts each POST by its body, and echoes it.
func writeLog(applied *resultCounts) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil && r.Method == "POST" {
			applied.add(string(body))
		}
		_, _ = w.Write(body)
	}
}

func TestCallsOutlastAnUpstreamRestart(t *testing.T) {
	t.Parallel()
	const pairs, downtime = 25, 2 * time.Second
	n := newNginx(t)
	var applied, stops resultCounts
	upstream := n.upstream(t, writeLog(&applied))
	n.start(t, `
		log_format brief $status;
		server {
			listen {addr};
			access_log access.log brief;
			location / { proxy_pass http://unix:{prefix}/upstream.sock; }
		}`)
	client, url := retryhttp.Wrap(nil, stops.stops()), "http://"+n.addr
	_, err := fetch(client, request(t, "GET", url, nil))
	require.NoError(t, err)
	require.NoError(t, upstream.Close())

	// A 502 does not say whether the upstream had the request.
	_, err = fetch(client, request(t, "POST", url, strings.NewReader("no key")))
	require.EqualError(t, err, "status 502")

	startTime := time.Now()
	expected := make(map[string]int)
	var calls sync.WaitGroup
	for i := range pairs {
		order := fmt.Sprint("order-", i)
		expected[order] = 1
		post := request(t, "POST", url, strings.NewReader(order))
		post.Header.Set("Idempotency-Key", order)
		for _, req := range []*http.Request{post, request(t, "GET", url, nil)} {
			calls.Go(func() {
				_, err := fetch(client, req)
				assert.NoError(t, err)
			})
		}
	}
	time.Sleep(downtime)
	n.upstream(t, writeLog(&applied))
	calls.Wait()
	took := time.Since(startTime)

	requests := len(n.accessLog(t)) - 2
	t.Logf("%d calls finished in %.1f s with %d requests", 2*pairs, took.Seconds(), requests)
	assert.Equal(t, expected, applied.all())
	assert.Equal(t, map[string]int{string(retryhttp.ReasonNotIdempotent): 1}, stops.all())
	assert.Greater(t, requests, 2*pairs)
	assert.LessOrEqual(t, requests, 3*2*pairs)
}
