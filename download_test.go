package retryhttp_test

import (
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestDownload_WhenMatcher_RunsOnceForTheCall(t *testing.T) {
	t.Parallel()
	matchCount := 0
	matchOnlyOnce := func(*http.Request) bool {
		matchCount++
		return matchCount == 1
	}
	base := retryhttptest.InjectFaults(testutil.RespondWithText(200, "whole", "ETag", `"v1"`), retryhttptest.CutBody(1), retryhttptest.CutBody(3))
	transport := retryhttp.New(base, retryhttp.MaxAttempts(1), retryhttp.When(matchOnlyOnce, retryhttp.MaxAttempts(6)))
	result := testutil.SendRequest(transport, testutil.NewRequest(retryhttptest.SkipWaits(t.Context()), "GET", testutil.MockURL, nil))
	assert.Equal(t, "whole", result.Text)
	assert.Equal(t, 1, matchCount)
}

func TestDownload_CutBody_IsResumedOnlyIfEligible(t *testing.T) {
	t.Parallel()
	etag := []string{"ETag", `"v1"`}
	for name, test := range map[string]struct {
		method       string
		header       []string
		option       retryhttp.Option
		expectedText string
	}{
		"GET with a validator":   {"GET", etag, nil, "whole"},
		"no validator":           {"GET", nil, nil, "wh"},
		"ResumeWithoutValidator": {"GET", nil, retryhttp.ResumeWithoutValidator(true), "whole"},
		"Resume(false)":          {"GET", etag, retryhttp.Resume(false), "wh"},
		"MaxAttempts(1)":         {"GET", etag, retryhttp.MaxAttempts(1), "wh"},
		"Idempotent(false)":      {"GET", etag, retryhttp.Idempotent(false), "wh"},
		"PUT":                    {"PUT", etag, nil, "wh"},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := retryhttptest.InjectFaults(testutil.RespondWithText(200, "whole", test.header...), retryhttptest.CutBody(2))
			result := testutil.SendRequest(retryhttp.New(base, test.option), testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil))
			assert.Equal(t, test.expectedText, result.Text)
			assert.Equal(t, test.expectedText != "whole", errors.Is(result.ReadErr, io.ErrUnexpectedEOF))
		})
	}
}
