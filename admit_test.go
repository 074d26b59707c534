package retryhttp_test

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestBudget_EndsCallsWithLongResponses_ReturnsWholeBodies(t *testing.T) {
	t.Parallel()
	for size, callCount := range map[int]int{100 << 10: 50, 5 << 20: 15} {
		content := testutil.GenerateRandomBytes(1, size)
		testutil.RunVirtual(t, strconv.Itoa(size), func(t *testing.T) {
			events := new(testutil.EventRecorder)
			transport := retryhttp.New(testutil.DelayStep(time.Millisecond, func(req *http.Request) (*http.Response, error) {
				reader, writer := io.Pipe() // unlike a strings.Reader, it fails after Close
				go func() {
					_, err := io.Copy(writer, struct{ io.Reader }{strings.NewReader(content)})
					writer.CloseWithError(err)
				}()
				return testutil.RespondWithBody(503, reader)(req)
			}), events.AsOption())
			var calls sync.WaitGroup
			for range callCount {
				calls.Go(func() {
					resp, err := transport.RoundTrip(testutil.NewGet(t, testutil.MockURL))
					if !assert.NoError(t, err) {
						return
					}
					defer resp.Body.Close()
					byteCount, err := io.Copy(io.Discard, resp.Body)
					assert.NoError(t, err)
					assert.EqualValues(t, size, byteCount)
				})
			}
			calls.Wait()
			assert.Contains(t, events.ListSteps(), "stop:budget")
		})
	}
}

func TestUseCircuitBreaker_OriginDown_RejectsCallsUntilAProbeSucceeds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		failures := slices.Repeat([]retryhttptest.Fault{retryhttptest.RefuseConnection()}, 5)
		base := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), failures...)
		transport := retryhttp.New(base, retryhttp.UseCircuitBreaker(true), retryhttp.MaxAttempts(1))
		for range 5 {
			require.ErrorIs(t, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Err, syscall.ECONNREFUSED)
		}
		body := testutil.NewReadOnceBody("data")
		err := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body)).Err
		assert.Equal(t, retryhttp.ReasonCircuitOpen, testutil.GetErrorReason(err))
		assert.Len(t, base.ListRequests(), 5)
		assert.EqualValues(t, 1, body.CloseCount.Load())

		time.Sleep(time.Minute)
		for range 3 {
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		}
	})
}
