package health

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

type testRegistry map[string]*Origin

func (r testRegistry) FindOrigin(key hoststate.Key) *Origin { return r[key.Host] }

func newOriginWithStatus(status Status) *Origin {
	o := new(Origin)
	switch status {
	case Ejected:
		playAttempts(&o.ejection, startTime, "xx")
	case Delayed:
		o.RecordResult(startTime, Result{Outcome: hoststate.RateLimited, RequestedDelay: time.Minute})
	case Down:
		recordOutcomes(o, startTime, "xxxxx")
	}
	return o
}

func newTestPicker(primaryHost string) *Picker {
	picker := new(Picker)
	picker.Init(NewEndpoint(&url.URL{Scheme: "https", Host: primaryHost}), ParseGroup([]string{"https://a", "http://plain", "https://b", "https://c"}))
	return picker
}

func TestPicker_FirstAttempt_GoesToNextOriginWithBestStatus(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		primary  string
		a, b, c  Status
		expected string
	}{
		"the primary":                {"b", Available, Available, Available, "b"},
		"past an http origin":        {"a", Ejected, Available, Available, "b"},
		"round the group":            {"c", Available, Available, Delayed, "a"},
		"slow before down":           {"a", Down, Delayed, Ejected, "c"},
		"the primary, if all are so": {"b", Down, Down, Down, "b"},
	} {
		registry := testRegistry{"a": newOriginWithStatus(c.a), "b": newOriginWithStatus(c.b), "c": newOriginWithStatus(c.c)}
		picker := newTestPicker(c.primary)
		endpoint, status := picker.PickEndpoint(registry, startTime, ReadProbe)
		assert.Equal(t, c.expected, endpoint.Host, name)
		assert.Equal(t, min(c.a, c.b, c.c), status, name)
		assert.Equal(t, status == Down, picker.AreAllOriginsDown(registry), name)
	}
}

func TestPicker_Retries_TryEachOriginAndThenAvoidADelayedOne(t *testing.T) {
	t.Parallel()
	picker, registry := newTestPicker("a"), testRegistry{}
	var hosts string
	var plans []RetryPlan
	for _, serverDelay := range []time.Duration{time.Hour, 0, 0, 0} {
		endpoint, _ := picker.PickEndpoint(registry, startTime, ReadProbe)
		hosts += endpoint.Host
		plans = append(plans, picker.PickNextOrigin(registry, startTime, &endpoint, serverDelay))
	}
	assert.Equal(t, "abcb", hosts)
	assert.Equal(t, []RetryPlan{{SkipsBackoff: true}, {SkipsBackoff: true}, {LongestDelay: time.Hour}, {LongestDelay: time.Hour}}, plans)
}
