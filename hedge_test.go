package retryhttp_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestHedge_SlowFirstCopy_IsHedgedOnlyIfEligible(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method           string
		header           []string
		option           retryhttp.Option
		expectedDuration time.Duration
	}{
		"GET":                      {"GET", nil, nil, time.Second},
		"PUT":                      {"PUT", nil, nil, time.Minute},
		"POST with a key":          {"POST", []string{"Idempotency-Key", "k"}, nil, time.Minute},
		"POST declared safe":       {"POST", nil, retryhttp.Idempotent(true), time.Second},
		"GET declared a write":     {"GET", nil, retryhttp.Idempotent(false), time.Minute},
		"upgrade":                  {"GET", []string{"Connection", "Upgrade", "Upgrade", "websocket"}, nil, time.Minute},
		"later option disables it": {"GET", nil, retryhttp.HedgeSlowRequests(false), time.Minute},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), retryhttptest.DelayResponse(time.Minute))
			transport := retryhttp.New(base, retryhttp.HedgeAfter(time.Second), test.option)
			startTime := time.Now()
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil, test.header...)).Code)
			assert.Equal(t, test.expectedDuration, time.Since(startTime))
		})
	}
}
