package retryhttp_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestResult_BaseViolatesRoundTripperContract_IsTolerated(t *testing.T) {
	t.Parallel()
	respondWithOnlyStatus := func(status int) testutil.RoundTripFunc {
		return func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: status}, nil }
	}
	t.Run("nil body, header and request", func(t *testing.T) {
		peekingRule := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return len(a.Peek(9)) == 0 && retryhttp.Transient(a) })
		result := testutil.SendRequest(retryhttp.New(testutil.NewScript(respondWithOnlyStatus(425), respondWithOnlyStatus(429), respondWithOnlyStatus(200)), testutil.NoBackoff, peekingRule), testutil.NewRequest(t.Context(), "POST", testutil.MockURL, testutil.NewReadOnceBody("x")))
		assert.Equal(t, 200, result.Code)
		assert.Equal(t, 3, retryhttp.AttemptNumber(result.Request.Context()))
	})
	t.Run("neither a response nor an error", func(t *testing.T) {
		base := testutil.NewScript(testutil.FailWith(nil))
		assert.ErrorContains(t, testutil.SendRequest(retryhttp.New(base), testutil.NewGet(t, testutil.MockURL)).Err, "neither a response nor an error")
		assert.Equal(t, 1, base.CountSends())
	})
	t.Run("both", func(t *testing.T) {
		body := testutil.NewReadOnceBody("")
		both := func(*http.Request) (*http.Response, error) { return &http.Response{Body: body}, io.EOF }
		assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(testutil.NewScript(both, testutil.RespondWithStatus(200)), testutil.NoBackoff), testutil.NewGet(t, testutil.MockURL)).Code)
		assert.EqualValues(t, 1, body.CloseCount.Load())
	})
	t.Run("one response value, used again", func(t *testing.T) {
		shared := &http.Response{StatusCode: 503}
		base := testutil.NewScript(func(*http.Request) (*http.Response, error) { return shared, nil })
		transport := retryhttp.New(base, testutil.NoBackoff)
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 12, base.CountSends())
	})
}
