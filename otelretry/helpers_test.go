package otelretry_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/otelretry"
)

// telemetry is the real SDK, recording to memory, with a caller's span open.
type telemetry struct {
	reader  *sdkmetric.ManualReader
	spans   *tracetest.SpanRecorder
	tracers *sdktrace.TracerProvider
	observe retryhttp.Option
	ctx     context.Context
	caller  sdktrace.ReadOnlySpan
}

func newTelemetry(t *testing.T) *telemetry {
	tel := &telemetry{reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	tel.tracers = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(tel.spans))
	tel.observe = otelretry.Observe(sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader)))
	tel.ctx, _ = tel.tracers.Tracer("test").Start(t.Context(), "caller")
	tel.caller = tel.spans.Started()[0]
	return tel
}

var shortBackoff = retryhttp.Backoff(backoff.Constant(time.Millisecond))

func (tel *telemetry) client(opts ...retryhttp.Option) *http.Client {
	base := otelretry.Base(nil, otelhttp.WithTracerProvider(tel.tracers))
	return &http.Client{Transport: retryhttp.New(base, append([]retryhttp.Option{shortBackoff, tel.observe}, opts...)...)}
}

// fetch reads the response to its end, and returns its status.
func (tel *telemetry) fetch(client *http.Client, method, url string) (int, error) {
	req, err := http.NewRequestWithContext(tel.ctx, method, url, nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func (tel *telemetry) get(t *testing.T, client *http.Client, url string) int {
	t.Helper()
	status, err := tel.fetch(client, "GET", url)
	require.NoError(t, err)
	return status
}

type labels = map[attribute.Key]string

func toLabels(attrs []attribute.KeyValue) labels {
	l := labels{}
	for _, attr := range attrs {
		l[attr.Key] = attr.Value.String()
	}
	return l
}

// point is a counter's value or a histogram's sum.
type point struct {
	labels labels
	value  float64
}

func (tel *telemetry) collectMetrics(t *testing.T) map[string][]point {
	t.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(t, tel.reader.Collect(t.Context(), &collected))
	points := map[string][]point{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					points[m.Name] = append(points[m.Name], point{toLabels(p.Attributes.ToSlice()), float64(p.Value)})
				}
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					points[m.Name] = append(points[m.Name], point{toLabels(p.Attributes.ToSlice()), p.Sum})
				}
			}
		}
	}
	return points
}

// listResendCounts lists the client spans that have ended, with "" for no count.
func (tel *telemetry) listResendCounts() (counts []string) {
	for _, span := range tel.spans.Ended() {
		if span.SpanKind() == trace.SpanKindClient {
			counts = append(counts, toLabels(span.Attributes())["http.request.resend_count"])
		}
	}
	return counts
}

// startServer responds with each handler in order, and then repeats the last.
func startServer(t *testing.T, script ...http.HandlerFunc) string {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		script[min(int(served.Add(1)), len(script))-1](w, req)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func respondWithStatus(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, http.StatusText(code), code) }
}

func redirect(w http.ResponseWriter, req *http.Request) {
	http.Redirect(w, req, "/next", http.StatusFound)
}

func abortConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
