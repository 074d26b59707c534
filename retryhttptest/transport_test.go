package retryhttptest_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestInjectFaults_EachFault_RecordsAndClosesTheRequest(t *testing.T) {
	t.Parallel()
	faults := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), retryhttptest.RefuseConnection(),
		retryhttptest.ReturnStatus(503), retryhttptest.DropResponse(), retryhttptest.CutBody(1), retryhttptest.DelayResponse(0))
	var expected []retryhttptest.RecordedRequest
	for i, expectedStatus := range []int{0, 503, 0, 200, 200, 200} {
		text := strconv.Itoa(i)
		body := testutil.NewReadOnceBody(text)
		req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL+"?i="+text, body, "Index", text)
		expected = append(expected, retryhttptest.RecordedRequest{Method: "PUT", URL: req.URL.String(), Header: req.Header.Clone(), Body: []byte(text)})

		result := testutil.SendRequest(faults, req)

		assert.Equal(t, expectedStatus, result.Code)
		assert.EqualValues(t, 1, body.CloseCount.Load())
		if result.Err == nil {
			assert.Same(t, req, result.Request)
		}
		req.Header.Set("Index", "changed by the caller")
		faults.ListRequests()[i].Header.Set("Index", "changed in a snapshot")
	}
	expected[0].Body = nil
	assert.Equal(t, expected, faults.ListRequests())
}

func TestInjectFaults_ConcurrentRequests_UseEachFaultOnce(t *testing.T) {
	t.Parallel()
	faults := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), slices.Repeat([]retryhttptest.Fault{retryhttptest.ReturnStatus(503)}, 20)...)
	var failureCount atomic.Int64
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			if testutil.SendRequest(faults, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, strings.NewReader("x"))).Code == 503 {
				failureCount.Add(1)
			}
			assert.NotEmpty(t, faults.ListRequests())
		})
	}
	calls.Wait()
	assert.EqualValues(t, 20, failureCount.Load())
	assert.Len(t, faults.ListRequests(), 50)
}

func TestInjectFaults_BlockedBody_EndsWithTheContext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		reader, _ := io.Pipe()
		faults := retryhttptest.InjectFaults(testutil.RespondWithStatus(200))
		assert.ErrorIs(t, testutil.SendRequest(faults, testutil.NewRequest(ctx, "PUT", testutil.MockURL, reader)).Err, context.DeadlineExceeded)

		body := testutil.NewReadOnceBody("x")
		assert.ErrorIs(t, testutil.SendRequest(faults, testutil.NewRequest(ctx, "PUT", testutil.MockURL, body)).Err, context.DeadlineExceeded)
		assert.EqualValues(t, 1, body.CloseCount.Load())
		assert.Len(t, faults.ListRequests(), 1, "a request whose context has ended is not sent")
	})
}

func TestInjectFaults_NilBase_FollowsDefaultTransport(t *testing.T) {
	faults := retryhttptest.InjectFaults(nil)
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", testutil.MockURL, httpmock.NewStringResponder(200, "mocked"))
	assert.Equal(t, "mocked", testutil.SendRequest(faults, testutil.NewGet(t, testutil.MockURL)).Text)
}

func TestInjectFaults_InstalledAsDefaultTransport_DoesNotRecurse(t *testing.T) {
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", testutil.MockURL, httpmock.NewStringResponder(200, "mocked"))
	faults := retryhttptest.InjectFaults(nil, retryhttptest.ReturnStatus(503))
	testutil.ReplaceDefaultTransport(t, retryhttp.New(faults, testutil.NoBackoff))
	assert.Equal(t, "mocked", testutil.CollectResult(http.Get(testutil.MockURL)).Text)
	assert.Len(t, faults.ListRequests(), 2)
}
