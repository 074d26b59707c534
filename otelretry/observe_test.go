package otelretry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/otelretry"
)

const (
	retries = "retryhttp.retries"
	saved   = "retryhttp.saved"
	waiting = "retryhttp.waiting"
	giveUps = "retryhttp.give_ups"
	waits   = "retryhttp.wait.duration"
)

func newGetLabels(kind, reason, errorType string) labels {
	l := labels{
		"retryhttp.kind": kind, "retryhttp.reason": reason,
		"http.request.method": "GET", "server.address": "127.0.0.1",
	}
	if errorType != "" {
		l["error.type"] = errorType
	}
	return l
}

var (
	localGET = labels{"http.request.method": "GET", "server.address": "127.0.0.1"}
	// backedOff is what remains of waits that are over.
	backedOff = []point{{labels{"http.request.method": "GET", "server.address": "127.0.0.1", "retryhttp.reason": "backoff"}, 0}}
)

func TestObserve_SimpleCalls_RecordMetrics(t *testing.T) {
	download := func(sent string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("ETag", `"v1"`)
			w.Header().Set("Content-Length", "4")
			_, _ = io.WriteString(w, sent)
		}
	}
	type script = []http.HandlerFunc
	for _, c := range []struct {
		name     string
		script   script
		option   retryhttp.Option
		expected map[string][]point
	}{
		{"success", script{respondWithStatus(200)}, nil, map[string][]point{}},
		{"not found", script{respondWithStatus(404)}, nil, map[string][]point{
			giveUps: {{newGetLabels("stop", "not_transient", "404"), 1}},
		}},
		{"out of attempts", script{respondWithStatus(503)}, retryhttp.MaxAttempts(3), map[string][]point{
			retries: {{newGetLabels("retry", "backoff", "503"), 2}},
			waits:   {{newGetLabels("retry", "backoff", "503"), 0.002}},
			giveUps: {{newGetLabels("stop", "max_attempts", "503"), 1}},
			waiting: backedOff,
		}},
		{"saved once by two retries", script{respondWithStatus(503), respondWithStatus(503), respondWithStatus(200)}, nil, map[string][]point{
			retries: {{newGetLabels("retry", "backoff", "503"), 2}},
			waits:   {{newGetLabels("retry", "backoff", "503"), 0.002}},
			saved:   {{localGET, 1}},
			waiting: backedOff,
		}},
		{"a refused wait is no wait", script{respondWithStatus(503)}, retryhttp.Backoff(backoff.Constant(time.Hour)), map[string][]point{
			giveUps: {{newGetLabels("stop", "max_elapsed", "503"), 1}},
		}},
		{"resume", script{download("ab"), download("abcd")}, nil, map[string][]point{
			retries: {{newGetLabels("resume", "backoff", "*errors.errorString"), 1}},
			waits:   {{newGetLabels("resume", "backoff", "*errors.errorString"), 0.001}},
			saved:   {{localGET, 1}},
			waiting: backedOff,
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tel := newTelemetry(t)
			tel.get(t, tel.client(c.option), startServer(t, c.script...))
			assert.Equal(t, c.expected, tel.collectMetrics(t))
		})
	}
}

func TestObserve_Hedge_IsCountedButIsNoWait(t *testing.T) {
	tel := newTelemetry(t)
	tel.get(t, tel.client(retryhttp.HedgeAfter(20*time.Millisecond)), startServer(t, stall, respondWithStatus(200)))
	assert.Equal(t, map[string][]point{retries: {{newGetLabels("hedge", "slow", ""), 1}}}, tel.collectMetrics(t))
}

func TestObserve_Waits_AddUpToBackoffAndQueueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel, began := newTelemetry(t), time.Now()
		restarting := baseFunc(func(*http.Request) (*http.Response, error) {
			if time.Since(began) < 3*time.Second {
				return &http.Response{StatusCode: 503}, nil
			}
			return &http.Response{StatusCode: 200}, nil
		})
		client := &http.Client{Transport: retryhttp.New(restarting, tel.observe)}
		var calls sync.WaitGroup
		took := make([]float64, 200)
		for i := range took {
			calls.Go(func() {
				_, err := tel.fetch(client, "GET", "http://mock.invalid/")
				assert.NoError(t, err)
				took[i] = time.Since(began).Seconds()
			})
		}
		calls.Wait()

		var total float64
		for _, seconds := range took {
			total += seconds
		}
		byKind := map[string]float64{}
		for _, p := range tel.collectMetrics(t)[waits] {
			byKind[p.labels["retryhttp.kind"]] += p.value
		}
		assert.Positive(t, byKind["queue"])
		assert.InDelta(t, total, byKind["retry"]+byKind["queue"], 1e-6)
	})
}

func TestObserve_Do_ReportsMetricsAndSpanEvents(t *testing.T) {
	tel := newTelemetry(t)
	err := retryhttp.Do(tel.ctx, func(context.Context) error { return context.DeadlineExceeded },
		tel.observe, shortBackoff, retryhttp.MaxAttempts(2))
	require.Error(t, err)

	retry := labels{"retryhttp.kind": "retry", "retryhttp.reason": "backoff", "error.type": "timeout"}
	stop := labels{"retryhttp.kind": "stop", "retryhttp.reason": "max_attempts", "error.type": "timeout"}
	assert.Equal(t, map[string][]point{
		retries: {{retry, 1}}, waits: {{retry, 0.001}}, giveUps: {{stop, 1}}, waiting: {{labels{"retryhttp.reason": "backoff"}, 0}},
	}, tel.collectMetrics(t))

	retry["retryhttp.attempt"], retry["retryhttp.delay"], stop["retryhttp.attempt"] = "1", "0.001", "2"
	events := tel.caller.Events()
	require.Len(t, events, 2)
	assert.Equal(t, "retryhttp.retry", events[0].Name)
	assert.Equal(t, retry, toLabels(events[0].Attributes))
	assert.Equal(t, "retryhttp.stop", events[1].Name)
	assert.Equal(t, stop, toLabels(events[1].Attributes))
}

func TestObserve_Secrets_ReachNoAttribute(t *testing.T) {
	tel := newTelemetry(t)
	leaky := baseFunc(func(req *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("no route to %s", req.URL)
	})
	client := &http.Client{Transport: retryhttp.New(leaky, shortBackoff, tel.observe, retryhttp.Idempotent(true))}
	_, err := tel.fetch(client, "SECRET", "http://secret:secret@mock.invalid/secret?secret#secret")
	require.Error(t, err)

	recorded := fmt.Sprint(tel.collectMetrics(t))
	require.NotEmpty(t, tel.caller.Events())
	for _, event := range tel.caller.Events() {
		recorded += fmt.Sprint(event.Name, toLabels(event.Attributes))
	}
	assert.Contains(t, recorded, "server.address:mock.invalid")
	assert.Contains(t, recorded, "http.request.method:_OTHER")
	assert.NotContains(t, strings.ToLower(recorded), "secret")
}

func TestObserve_RequestWithoutURLOrMethod_IsRecorded(t *testing.T) {
	tel := newTelemetry(t)
	_, err := retryhttp.New(new(http.Transport), tel.observe).RoundTrip(new(http.Request))
	require.Error(t, err)

	points := tel.collectMetrics(t)[giveUps]
	require.Len(t, points, 1)
	assert.Equal(t, "GET", points[0].labels["http.request.method"])
}

func TestObserve_NilProvider_UsesTheGlobalOne(t *testing.T) {
	tel := &telemetry{reader: sdkmetric.NewManualReader()}
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader)))

	err := retryhttp.Do(t.Context(), func(context.Context) error { return errors.New("down") },
		otelretry.Observe(nil), retryhttp.MaxAttempts(1))
	require.Error(t, err)
	assert.Len(t, tel.collectMetrics(t)[giveUps], 1)
}
