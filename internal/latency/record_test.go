package latency

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRecord_Quantile_IsKeptForEachRouteAndForTheHost(t *testing.T) {
	t.Parallel()
	var record Record
	const fastRoute, slowRoute, unknownRoute = 1, 2, 3
	for i := 1; i <= 100; i++ {
		record.AddSample(fastRoute, time.Duration(i)*time.Millisecond)
		record.AddSample(slowRoute, time.Second)
	}
	ofRoute, ofHost := record.EstimateQuantile(fastRoute, 0.9)
	assert.InEpsilon(t, 95*time.Millisecond, ofRoute.Latency, 0.06)
	assert.InEpsilon(t, 1050*time.Millisecond, ofHost.Latency, 0.06)
	ofRoute, _ = record.EstimateQuantile(unknownRoute, 0.9)
	assert.Zero(t, ofRoute)
}

func TestRecord_ManyRoutes_KeepsTheBusyOne(t *testing.T) {
	t.Parallel()
	var record Record
	record.AddSample(0, time.Second)
	record.AddSample(0, time.Second)
	for route := range Route(10_000) {
		record.AddSample(route+1, time.Millisecond)
	}
	assert.Len(t, record.routes, maxRoutes)
	ofRoute, ofHost := record.EstimateQuantile(0, 1)
	assert.Equal(t, 2, ofRoute.SampleCount)
	assert.Less(t, ofHost.Latency, 2*time.Millisecond, "old samples decay")
}
