package family

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

const (
	// WebhookAttemptTimeout is the attempt timeout that a client of [NewBadHosts] should have.
	WebhookAttemptTimeout = 10 * time.Second

	webhookCount, webhookWorkerCount, hostCount, badHostCount = 4000, 32, 200, 10

	metricJobTime, metricHealthyLost = "time / time with no retries", "calls to healthy hosts lost"
)

var badHostReplies = []reply{
	{latency: networkLatency},
	{status: http.StatusOK, latency: hangTime},
	{status: http.StatusInternalServerError, latency: networkLatency},
	{status: http.StatusTooManyRequests, latency: networkLatency, header: http.Header{"Retry-After": {"100"}}},
}

// NewBadHosts returns the family in which 32 workers send 4,000 keyed webhooks to 200 hosts.
// Ten refuse, hang, return 500, or return 429 with a long delay. It compares the time to serve
// the healthy hosts with that of noRetries.
func NewBadHosts(noRetries Client) Family {
	return Family{
		Name:     "Bad hosts among many",
		variants: []string{"webhooks"},
		metrics:  []Metric{{Name: metricJobTime, MaxMean: 1.5}, {Name: metricHealthyLost, MaxEach: 0.5}},
		run: func(_ string, random generator, client Client) samples {
			stream := random.Uint64()
			referenceTime, _ := runWebhookJob(newGenerator(random.seed, stream), noRetries)
			jobTime, lostCount := runWebhookJob(newGenerator(random.seed, stream), client)
			return samples{metricJobTime: jobTime.Seconds() / referenceTime.Seconds(), metricHealthyLost: float64(lostCount)}
		},
	}
}

func runWebhookJob(random generator, client Client) (healthyTime time.Duration, lostCount int) {
	serverRandom := random.fork()
	transport := client.NewTransport(server(func(req *http.Request) reply {
		hostIndex, _ := strconv.Atoi(strings.TrimSuffix(req.URL.Host, ".hooks.test"))
		if hostIndex < badHostCount {
			return badHostReplies[hostIndex%len(badHostReplies)]
		}
		return reply{status: http.StatusOK, latency: serverRandom.drawLatency(50*time.Millisecond, 0.5)}
	}))
	t := newTraffic(random, 0)
	var nextIndex atomic.Uint64
	for range webhookWorkerCount {
		t.running.Go(func() {
			for index := nextIndex.Add(1); index <= webhookCount; index = nextIndex.Add(1) {
				sendWebhook(t, newGenerator(random.seed, index), transport)
			}
		})
	}
	calls := t.awaitCalls()
	return calls[len(calls)-1].end, len(calls) - len(calls.selectSucceeded())
}

// sendWebhook records the call if its host is healthy.
func sendWebhook(t *traffic, random generator, transport http.RoundTripper) {
	hostIndex := random.IntN(hostCount)
	send := func(ctx context.Context) bool {
		req := newRequest(ctx, http.MethodPost, fmt.Sprintf("http://%d.hooks.test/", hostIndex))
		req.Header.Set("Idempotency-Key", strconv.FormatUint(random.Uint64(), 16))
		return sendRequest(transport, req)
	}
	if hostIndex < badHostCount {
		send(clock.WithJitterSeed(context.Background(), random.Uint64()))
		return
	}
	t.recordCall(random, 0, send)
}
