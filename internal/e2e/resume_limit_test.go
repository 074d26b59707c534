package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestResume_PartOf20KiB_ResetsRetryLimits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(9, 300_000)
		transport := retryhttp.New(respondWithContent(content, 20<<10, "ETag", contentETag),
			retryhttp.MaxAttempts(2), retryhttp.MaxElapsed(time.Second), testutil.UseConstantBackoff(time.Second))
		for _, result := range downloadConcurrently(t, transport, 30) {
			assertDownloaded(t, content, result)
		}
	})
}

func TestResume_PartsSmallerThanOverlap_IsCompleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(9, 3000)
		assertDownloaded(t, content, downloadThrough(t, respondWithContent(content, 1000, "ETag", contentETag)))
	})
}

func TestResume_EveryResponseBreaksEarly_RequestsAreBounded(t *testing.T) {
	t.Parallel()
	const callCount = 200
	for _, size := range []int{30_000, 200_000} {
		synctest.Test(t, func(t *testing.T) {
			base := testutil.NewScript(testutil.DelayStep(10*time.Millisecond, respondWithContent(testutil.GenerateRandomBytes(25, size), 4<<10, "ETag", contentETag)))
			events := new(testutil.EventRecorder)
			downloadConcurrently(t, retryhttp.New(base, events.AsOption()), callCount)
			assert.LessOrEqual(t, base.CountSends(), 12*callCount)
			if size > 30_000 {
				assert.Less(t, base.CountSends(), 4*callCount, "the budget denies most of the resumes")
				assert.Contains(t, events.ListSteps(), "queue:budget")
			}
		})
	}
}

func TestResume_LiveStream_FailsWithinTwoSeconds(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		etag   string
		option retryhttp.Option
	}{
		"constant ETag":   {etag: contentETag},
		"declared static": {option: retryhttp.ResumeWithoutValidator(true)},
	} {
		handler := func(_ int64, w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", test.etag)
			for range 60 {
				fmt.Fprintln(w, "tick")
				testutil.FlushResponse(w)
				select {
				case <-time.After(time.Second):
				case <-r.Context().Done():
					return
				}
			}
			panic(http.ErrAbortHandler)
		}
		t.Run(name, func(t *testing.T) {
			forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
				breakTime := time.Now().Add(time.Minute)
				assertDownloadFailed(t, strings.Repeat("tick\n", 60), retryhttp.ReasonNotResumable, downloadThrough(t, base, test.option))
				assert.WithinRange(t, time.Now(), breakTime, breakTime.Add(2*time.Second))
			})
		})
	}
}

func TestResume_CloseOrCancel_InterruptsRead(t *testing.T) {
	t.Parallel()
	for stage, test := range map[string]struct {
		backoff time.Duration
		second  testutil.RoundTripFunc
	}{
		"backoff": {time.Minute, testutil.RespondWithStatus(503)},
		"request": {0, testutil.DelayStep(time.Hour, testutil.RespondWithStatus(503))},
		"verification": {0, func(req *http.Request) (*http.Response, error) {
			reader, writer := io.Pipe()
			context.AfterFunc(req.Context(), func() { writer.CloseWithError(req.Context().Err()) })
			return testutil.RespondWithBody(200, reader, "ETag", contentETag)(req)
		}},
	} {
		for _, action := range []string{"Close", "cancel"} {
			testutil.RunVirtual(t, action+" during "+stage, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				first := &testutil.TrackedBody{Reader: newTruncatedReader("half")}
				base := testutil.NewScript(testutil.RespondWithBody(200, first, "ETag", contentETag), test.second)
				resp, err := retryhttp.New(base, testutil.UseConstantBackoff(test.backoff)).RoundTrip(testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
				require.NoError(t, err)
				time.AfterFunc(time.Second, map[string]func(){"Close": func() { _ = resp.Body.Close() }, "cancel": cancel}[action])

				result := testutil.CollectResult(resp, nil)
				assert.Error(t, result.ReadErr)
				assert.Equal(t, action == "cancel", errors.Is(result.ReadErr, context.Canceled), result.ReadErr)
				assert.Equal(t, time.Second, time.Since(base.StartTime))
				assert.EqualValues(t, 1, first.CloseCount.Load())
			})
		}
	}
}

func TestResume_CanceledAndNeverClosed_ReleasesBudget(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(28, 100_000)
		events := new(testutil.EventRecorder)
		transport := retryhttp.New(testutil.NewScript(
			respondWithContent(content, 10, "ETag", contentETag),
			testutil.RespondWithStatus(503),
			respondWithContent(content, noTruncation, "ETag", contentETag),
			testutil.RespondWithStatus(503),
		), events.AsOption())
		ctx, cancel := context.WithCancel(t.Context())
		resp, err := transport.RoundTrip(testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
		require.NoError(t, err)
		_, err = io.CopyN(io.Discard, resp.Body, 100)
		require.NoError(t, err)
		cancel()
		for range 10 {
			time.Sleep(time.Hour)
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		}
		assert.NotContains(t, events.ListSteps(), "queue:budget", "no other call is failing")
		assert.ErrorIs(t, testutil.CollectResult(resp, nil).ReadErr, context.Canceled)
	})
}

// This test measures the heap, so it is not parallel. Its offsets exceed 32 bits.
func TestResume_LargeDownload_UsesConstantMemory(t *testing.T) {
	const (
		start     int64 = 10 << 30
		size      int64 = 256 << 20
		byteLimit       = 256 << 10
	)
	var heapNearEnd int64
	zeros := make([]byte, byteLimit)
	transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		offset := getRangeStart(req)
		remainingCount := start + size - offset
		if remainingCount <= byteLimit {
			heapNearEnd = testutil.MeasureHeap()
		}
		body := io.MultiReader(bytes.NewReader(zeros[:min(byteLimit, remainingCount)]), iotest.ErrReader(io.ErrUnexpectedEOF))
		return testutil.RespondWithBody(206, body, "ETag", contentETag, "Content-Range", fmt.Sprintf("bytes %d-%d/%d", offset, start+size-1, start+size))(req)
	}), testutil.NoBackoff)
	heapBefore := testutil.MeasureHeap()
	resp, err := transport.RoundTrip(testutil.NewGet(t, testutil.MockURL, "Range", fmt.Sprintf("bytes=%d-", start)))
	require.NoError(t, err)
	defer resp.Body.Close()
	byteCount, err := io.Copy(io.Discard, resp.Body)

	require.NoError(t, err)
	assert.Equal(t, size, byteCount)
	assert.Positive(t, heapNearEnd)
	assert.Less(t, heapNearEnd-heapBefore, int64(128<<10))
}
