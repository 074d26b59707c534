package otelretry_test

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

func TestWaiting_Outage_EveryCallWaitsAndIsSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const calls = 200
		tel, began := newTelemetry(t), time.Now()
		restarting := newRespondingBase(func(*http.Request) (int, http.Header) {
			if time.Since(began) < 3*time.Second {
				return 503, nil
			}
			return 200, nil
		})
		client := &http.Client{Transport: retryhttp.New(restarting, tel.observe)}

		defer tel.start(client, slices.Repeat([]string{"http://mock.invalid"}, calls)...)()
		advanceTime(2 * time.Second)

		during := tel.sumBy(t, waiting, "retryhttp.reason")
		assert.Positive(t, during["budget"])
		assert.EqualValues(t, calls, during["budget"]+during["backoff"])
		advanceTime(time.Hour)
		assert.Empty(t, tel.sumBy(t, waiting, "retryhttp.reason"))
		assert.Equal(t, map[string]float64{"mock.invalid": calls}, tel.sumBy(t, saved, "server.address"))
	})
}

func TestWaiting_PacedFirstAttempt_IsNotSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		spent := newRespondingBase(func(*http.Request) (int, http.Header) {
			return 200, http.Header{"X-Ratelimit-Limit": {"1"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"10"}}
		})
		client := &http.Client{Transport: retryhttp.New(spent, tel.observe, retryhttp.Pace(true))}
		tel.get(t, client, "http://mock.invalid")

		defer tel.start(client, "http://mock.invalid")()
		synctest.Wait()

		assert.Equal(t, map[string]float64{"pace": 1}, tel.sumBy(t, waiting, "retryhttp.reason"))
		advanceTime(time.Minute)
		assert.Empty(t, tel.sumBy(t, waiting, "retryhttp.reason"))
		assert.InDelta(t, 10, tel.sumBy(t, waits, "retryhttp.reason")["pace"], 2)
		assert.Empty(t, tel.collectMetrics(t)[saved])
	})
}
