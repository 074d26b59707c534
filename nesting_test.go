package retryhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestNesting_StackedTransports_DoNotMultiplyAttempts(t *testing.T) {
	t.Parallel()
	copyMessages := func(next http.RoundTripper) http.RoundTripper {
		return testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req.Clone(req.Context()))
			if err != nil {
				return nil, fmt.Errorf("middleware: %w", err)
			}
			copied := *resp
			copied.Body = struct{ io.ReadCloser }{resp.Body}
			return &copied, nil
		})
	}
	for name, failure := range map[string]testutil.RoundTripFunc{"a response": testutil.RespondWithStatus(503), "an error": testutil.FailWith(io.EOF)} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base, events := testutil.NewScript(failure), new(testutil.EventRecorder)
			testutil.SendRequest(retryhttp.New(copyMessages(retryhttp.New(retryhttp.New(base))), events.AsOption()), testutil.NewGet(t, testutil.MockURL))
			assert.Equal(t, 6, base.CountSends())
			assert.Equal(t, []string{"stop:already_retried"}, events.ListSteps())
		})
		testutil.RunVirtual(t, name+", with retries off below", func(t *testing.T) {
			base := testutil.NewScript(failure)
			testutil.SendRequest(retryhttp.New(copyMessages(retryhttp.New(base, retryhttp.MaxAttempts(1)))), testutil.NewGet(t, testutil.MockURL))
			require.Equal(t, 6, base.CountSends())
			assert.Equal(t, 6, retryhttp.AttemptNumber(base.Requests[5].Context()))
		})
	}
	testutil.RunVirtual(t, "middleware that hides the outcome", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503))
		inner := retryhttp.New(base)
		hideResponse := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			return nil, fmt.Errorf("status %d", testutil.SendRequest(inner, req).Code)
		})
		testutil.SendRequest(retryhttp.New(hideResponse), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 6+5, base.CountSends(), "only the first attempt above is retried below")
	})
	testutil.RunVirtual(t, "an attempt timeout above that interrupts the retries below", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503))
		result := testutil.SendRequest(retryhttp.New(retryhttp.New(base, testutil.UseConstantBackoff(time.Second)), retryhttp.AttemptTimeout(2500*time.Millisecond)), testutil.NewGet(t, testutil.MockURL))
		assert.ErrorIs(t, result.Err, context.DeadlineExceeded)
		assert.Equal(t, 3, base.CountSends())
	})
}

func TestNesting_AmbiguousWrite_IsRepeatedOnlyIfIdempotent(t *testing.T) {
	t.Parallel()
	testutil.RunVirtual(t, "is not repeated by Do", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(502))
		err := retryhttp.Do(t.Context(), func(ctx context.Context) error {
			return &testutil.ResponseError{Response: testutil.SendRequest(retryhttp.New(base), testutil.NewRequest(ctx, "POST", testutil.MockURL, nil)).Response}
		})
		require.ErrorAs(t, err, new(*testutil.ResponseError))
		assert.Equal(t, 1, base.CountSends())
	})
	testutil.RunVirtual(t, "is repeated by a transport above that has Idempotent(true)", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(502), testutil.RespondWithStatus(200))
		result := testutil.SendRequest(retryhttp.New(retryhttp.New(base), retryhttp.Idempotent(true)), testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil))
		assert.Equal(t, 200, result.Code)
	})
}
