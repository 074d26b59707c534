package retryhttp_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestObserve_SimpleCall_ReportsRetriesAndStops(t *testing.T) {
	t.Parallel()
	for expected, test := range map[string]struct {
		method string
		base   *testutil.Script
	}{
		"":                                 {"GET", testutil.NewScript(testutil.RespondWithStatus(200))},
		"stop:not_transient":               {"GET", testutil.NewScript(testutil.RespondWithStatus(404))},
		"stop:not_idempotent":              {"POST", testutil.NewScript(testutil.RespondWithStatus(500))},
		"retry:backoff":                    {"GET", testutil.NewScript(testutil.FailWith(io.EOF), testutil.RespondWithStatus(200))},
		"retry:hint stop:max_attempts":     {"GET", testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "1"))},
		"retry:backoff stop:not_transient": {"GET", testutil.NewScript(testutil.RespondWithStatus(503), testutil.FailWith(retryhttp.Permanent(io.EOF)))},
	} {
		testutil.RunVirtual(t, expected, func(t *testing.T) {
			events := new(testutil.EventRecorder)
			testutil.SendRequest(retryhttp.New(test.base, retryhttp.MaxAttempts(2), events.AsOption()), testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil))
			assert.Equal(t, expected, strings.Join(events.ListSteps(), " "))
		})
	}
}

func TestWatch_SimpleCall_AlsoReportsWaitsAndRecoveries(t *testing.T) {
	t.Parallel()
	respondWithETag := testutil.RespondWithText(200, "whole", "ETag", `"v1"`)
	for expected, test := range map[string]struct {
		base    *testutil.Script
		timeout time.Duration
	}{
		"": {testutil.NewScript(testutil.RespondWithStatus(200)), time.Hour},
		"retry:backoff wait:backoff wake:backoff send:backoff saved:":  {testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(200)), time.Hour},
		"retry:hint wait:hint wake:hint stop:canceled":                 {testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "9")), time.Second},
		"resume:backoff wait:backoff wake:backoff send:backoff saved:": {testutil.NewScript(retryhttptest.InjectFaults(respondWithETag, retryhttptest.CutBody(2)).RoundTrip), time.Hour},
	} {
		testutil.RunVirtual(t, expected, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(test.timeout, cancel).Stop()
			var steps []string
			watch := retryhttp.Watch(func(e retryhttp.Event) { steps = append(steps, string(e.Kind)+":"+string(e.Reason)) })
			testutil.SendRequest(retryhttp.New(test.base, watch), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
			assert.Equal(t, expected, strings.Join(steps, " "))
		})
	}
}

func TestWatch_DoSucceedsOnRetry_ReportsSaved(t *testing.T) {
	t.Parallel()
	var saved []int
	require.NoError(t, retryhttp.Do(t.Context(), func(ctx context.Context) error {
		if retryhttp.AttemptNumber(ctx) < 3 {
			return io.EOF
		}
		return nil
	}, testutil.NoBackoff, retryhttp.Watch(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventSaved {
			saved = append(saved, e.Number)
		}
	})))
	assert.Equal(t, []int{3}, saved)
}
