package retryhttp_test

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestPrepareRetry_ChangesHeaders_AffectsOnlyThatRetry(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), retryhttptest.ReturnStatus(503), retryhttptest.DropResponse())
		startTime := time.Now()
		transport := retryhttp.New(base, testutil.UseConstantBackoff(time.Second), retryhttp.PrepareRetry(func(next *http.Request, previous retryhttp.Attempt) error {
			assert.Equal(t, time.Duration(previous.Number)*time.Second, time.Since(startTime), "it runs after the wait")
			assert.Equal(t, previous.Number+1, retryhttp.AttemptNumber(next.Context()))
			assert.Equal(t, previous.Number == 1, previous.Response != nil)
			_, _ = io.Copy(io.Discard, next.Body)
			next.Header.Add("After", strconv.Itoa(previous.Number))
			next.URL.RawQuery += "retry"
			return nil
		}))
		req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, testutil.NewReadOnceBody("data"))

		assert.Equal(t, 200, testutil.SendRequest(transport, req).Code)
		assert.Equal(t, []retryhttptest.RecordedRequest{
			{Method: "PUT", URL: testutil.MockURL, Header: http.Header{}, Body: []byte("data")},
			{Method: "PUT", URL: testutil.MockURL + "?retry", Header: testutil.NewHeader("After", "1"), Body: []byte("data")},
			{Method: "PUT", URL: testutil.MockURL + "?retry", Header: testutil.NewHeader("After", "2"), Body: []byte("data")},
		}, base.ListRequests())
		assert.Empty(t, req.Header)
		assert.Equal(t, testutil.MockURL, req.URL.String())
	})
}

func TestPrepareRetry_ChangesURL_FollowsTheRulesOfFailover(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		originalURL, nextURL string
		expectedHost         string // empty if the retry is not allowed
	}{
		"another host":  {"https://a.test/x", "https://b.test/y", "b.test"},
		"another path":  {"https://a.test/x", "https://a.test/y", "a.test"},
		"http to https": {"http://a.test/x", "https://b.test/x", "b.test"},
		"https to http": {"https://a.test/x", "http://a.test/x", ""},
		"nil URL":       {"https://a.test/x", "::invalid", ""},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(200))
			transport := retryhttp.New(base, retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
				next.URL, _ = url.Parse(test.nextURL)
				return nil
			}))
			result := testutil.SendRequest(transport, testutil.NewGet(t, test.originalURL, "Authorization", "token"))
			if test.expectedHost == "" {
				assert.Equal(t, retryhttp.ReasonPrepareFailed, testutil.GetErrorReason(result.Err))
				assert.Equal(t, 1, base.CountSends())
				return
			}
			require.Equal(t, 200, result.Code)
			assert.Equal(t, test.nextURL, base.Requests[1].URL.String())
			assert.Equal(t, test.expectedHost, base.Requests[1].Host)
			assert.Equal(t, "token", base.Requests[1].Header.Get("Authorization"))
		})
	}
}

func TestPrepareRetry_WithFailover_SeesAndOverridesTheNextOrigin(t *testing.T) {
	t.Parallel()
	base := testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(200))
	transport := retryhttp.New(base, retryhttp.Failover("http://api.test", "http://backup.test"),
		retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
			assert.Equal(t, "backup.test", next.URL.Host)
			next.URL.Host = "third.test"
			return nil
		}))
	require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
	assert.Equal(t, "third.test", base.Requests[1].URL.Host)
	assert.Equal(t, "third.test", base.Requests[1].Host)
}

func TestPrepareRetry_ReturnsError_EndsTheCallAndClosesBothBodies(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		errRefresh := errors.New("cannot refresh the token")
		requestBody, responseBody := testutil.NewReadOnceBody("data"), testutil.NewReadOnceBody("unavailable")
		base := retryhttptest.InjectFaults(testutil.RespondWithBody(503, responseBody))
		transport := retryhttp.New(base, retryhttp.PrepareRetry(func(*http.Request, retryhttp.Attempt) error { return errRefresh }))

		err := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, requestBody)).Err

		synctest.Wait()
		assert.ErrorIs(t, err, errRefresh)
		assert.Equal(t, retryhttp.ReasonPrepareFailed, testutil.GetErrorReason(err))
		assert.Len(t, base.ListRequests(), 1)
		assert.EqualValues(t, 1, requestBody.CloseCount.Load())
		assert.EqualValues(t, 1, responseBody.CloseCount.Load())
	})
}

func TestPrepareRetry_MakesItsOwnRequest_GetsOneAttemptAndDoesNotDeadlock(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(503), testutil.RespondWithStatus(200))
		var transport *retryhttp.Transport
		transport = retryhttp.New(base, retryhttp.LimitConcurrency(true), retryhttp.Pace(true), retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
			assert.Equal(t, 503, testutil.SendRequest(transport, testutil.NewRequest(next.Context(), "GET", "http://api.test/token", nil)).Code)
			return nil
		}))
		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		assert.Equal(t, 3, base.CountSends())
	})
}

func TestPrepareRetry_Resume_RunsWithTheCallersRequestAsPrevious(t *testing.T) {
	t.Parallel()
	base := retryhttptest.InjectFaults(testutil.RespondWithText(200, "whole", "ETag", `"v1"`), retryhttptest.CutBody(2))
	req := testutil.NewRequest(retryhttptest.SkipWaits(t.Context()), "GET", testutil.MockURL, nil)
	transport := retryhttp.New(base, retryhttp.PrepareRetry(func(next *http.Request, previous retryhttp.Attempt) error {
		assert.True(t, previous.Resuming)
		assert.Same(t, req, previous.Request)
		next.Header.Set("Authorization", "refreshed")
		return nil
	}))
	require.Equal(t, "whole", testutil.SendRequest(transport, req).Text)
	assert.Equal(t, "refreshed", base.ListRequests()[1].Header.Get("Authorization"))
}
