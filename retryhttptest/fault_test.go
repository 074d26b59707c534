package retryhttptest_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestFault_BelowRetryingTransport_IsClassifiedAsTheRealFailure(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault                                          retryhttptest.Fault
		method                                         string
		expectedStatus, expectedSends, expectedApplied int
		expectedErr                                    error
	}{
		"zero fault":              {retryhttptest.Fault{}, "POST", 200, 1, 1, nil},
		"refused POST":            {retryhttptest.RefuseConnection(), "POST", 200, 2, 1, nil},
		"429 to POST":             {retryhttptest.ReturnStatus(429), "POST", 200, 2, 1, nil},
		"502 to POST":             {retryhttptest.ReturnStatus(502), "POST", 502, 1, 0, nil},
		"dropped POST response":   {retryhttptest.DropResponse(), "POST", 0, 1, 1, syscall.ECONNRESET},
		"dropped PUT response":    {retryhttptest.DropResponse(), "PUT", 200, 2, 2, nil},
		"delay below the timeout": {retryhttptest.DelayResponse(time.Second), "POST", 200, 1, 1, nil},
		"delayed POST response":   {retryhttptest.DelayResponse(time.Hour), "POST", 0, 1, 1, context.DeadlineExceeded},
		"delayed PUT response":    {retryhttptest.DelayResponse(time.Hour), "PUT", 200, 2, 2, nil},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
				server := protocol.StartMemoryServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					assert.Equal(t, "order", string(body))
				})
				faults := retryhttptest.InjectFaults(server.Base, test.fault)
				body := testutil.NewReadOnceBody("order")
				transport := retryhttp.New(faults, retryhttp.AttemptTimeout(time.Minute))

				result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), test.method, testutil.MockURL, body))

				synctest.Wait()
				assert.ErrorIs(t, result.Err, test.expectedErr)
				assert.Equal(t, test.expectedStatus, result.Code)
				assert.Len(t, faults.ListRequests(), test.expectedSends)
				assert.EqualValues(t, test.expectedApplied, server.RequestCount.Load())
				assert.EqualValues(t, 1, body.CloseCount.Load())
			})
		})
	}
}

func TestRefuseConnection_WithBody_LeavesItUnread(t *testing.T) {
	t.Parallel()
	body := testutil.NewReadOnceBody("order")
	faults := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), retryhttptest.RefuseConnection())
	result := testutil.SendRequest(faults, testutil.NewRequest(t.Context(), "POST", testutil.MockURL, body))
	assert.ErrorIs(t, result.Err, syscall.ECONNREFUSED)
	assert.Zero(t, body.ByteCount.Load())
}

func TestDropResponse_BaseResponds_ClosesTheResponse(t *testing.T) {
	t.Parallel()
	body := testutil.NewReadOnceBody("created")
	faults := retryhttptest.InjectFaults(testutil.RespondWithBody(201, body), retryhttptest.DropResponse())
	assert.Error(t, testutil.SendRequest(faults, testutil.NewGet(t, testutil.MockURL)).Err)
	assert.EqualValues(t, 1, body.CloseCount.Load())
}

func TestDropResponse_BaseFails_ReturnsItsError(t *testing.T) {
	t.Parallel()
	faults := retryhttptest.InjectFaults(testutil.FailWith(io.EOF), retryhttptest.DropResponse())
	assert.Equal(t, io.EOF, testutil.SendRequest(faults, testutil.NewGet(t, testutil.MockURL)).Err)
}

func TestCutBody_ByteCount_LimitsTheBody(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		byteCount    int64
		expectedText string
		expectedErr  error
	}{
		{-1, "", io.ErrUnexpectedEOF},
		{0, "", io.ErrUnexpectedEOF},
		{2, "he", io.ErrUnexpectedEOF},
		{5, "hello", io.ErrUnexpectedEOF},
		{6, "hello", nil},
	} {
		base := testutil.RespondWithBody(200, iotest.DataErrReader(strings.NewReader("hello")))
		result := testutil.SendRequest(retryhttptest.InjectFaults(base, retryhttptest.CutBody(test.byteCount)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, test.expectedText, result.Text)
		assert.Equal(t, test.expectedErr, result.ReadErr)
	}
}
