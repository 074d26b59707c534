package recipes_test

import (
	"encoding/json"
	"expvar"
	"fmt"
	"net/http"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

func failOneCall(t *testing.T, transport *retryhttp.Transport) {
	status, _, err := send(newFastContext(t), &http.Client{Transport: transport}, "GET", serve(t, reply(503, "")).URL, nil)
	require.NoError(t, err)
	require.Equal(t, 503, status)
}

func TestExpvar_FailedCall_IsPublished(t *testing.T) {
	transport := retryhttp.New(nil)
	name := fmt.Sprintf("retryhttp %p", transport) // expvar names are global
	recipes.PublishStats(name, transport)
	failOneCall(t, transport)

	var stats retryhttp.Stats
	require.NoError(t, json.Unmarshal([]byte(expvar.Get(name).String()), &stats))

	assert.EqualValues(t, defaultAttempts-1, stats.RetryCount)
	require.Len(t, stats.Hosts, 1)
	assert.False(t, stats.Hosts[0].Healthy)
}

func TestPrometheus_HostFailsAfterRegistration_IsCollected(t *testing.T) {
	transport, registry := retryhttp.New(nil), prometheus.NewRegistry()
	registry.MustRegister(recipes.NewCollector(transport))
	failOneCall(t, transport)

	families, err := registry.Gather()

	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		metric := family.GetMetric()[0]
		values[family.GetName()] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
	}
	assert.Subset(t, values, map[string]float64{
		"retryhttp_retries_total": defaultAttempts - 1, "retryhttp_give_ups_total": 1, "retryhttp_consecutive_failures": defaultAttempts,
	})
}
