package retryhttp_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// respondWithSlowStream returns a 200 whose body delivers text after delay, and then ends with endErr.
func respondWithSlowStream(delay time.Duration, text string, endErr error) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		reader, writer := io.Pipe()
		time.AfterFunc(delay, func() {
			if text != "" {
				_, _ = io.WriteString(writer, text)
			}
			writer.CloseWithError(endErr)
		})
		return testutil.RespondWithBody(200, reader, "Content-Type", "text/event-stream")(req)
	}
}

func retryErrorEvents(timeout time.Duration) retryhttp.Option {
	return retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
		return retryhttp.Transient(a) || string(a.PeekWithTimeout(12, timeout)) == "event: error"
	})
}

func TestPeekWithTimeout_SlowFirstEvent_DecidesTheRetry(t *testing.T) {
	t.Parallel()
	const errorEvent, dataEvent, retriedEvent = "event: error\n\n", "event: message\n\n", "event: second attempt\n\n"
	for name, test := range map[string]struct {
		firstResponse   testutil.RoundTripFunc
		isWrite         bool
		expectedText    string
		expectedReadErr error
	}{
		"data within the timeout":        {respondWithSlowStream(5*time.Second, dataEvent, nil), false, dataEvent, nil},
		"error within the timeout":       {respondWithSlowStream(5*time.Second, errorEvent, nil), false, retriedEvent, nil},
		"error after the timeout":        {respondWithSlowStream(time.Minute, errorEvent, nil), false, errorEvent, nil},
		"break before the first event":   {respondWithSlowStream(5*time.Second, "", io.ErrUnexpectedEOF), false, retriedEvent, nil},
		"break inside the first event":   {respondWithSlowStream(5*time.Second, "ev", io.ErrUnexpectedEOF), false, retriedEvent, nil},
		"error event of a write":         {respondWithSlowStream(5*time.Second, errorEvent, nil), true, errorEvent, nil},
		"break in the stream of a write": {respondWithSlowStream(5*time.Second, "ev", io.ErrUnexpectedEOF), true, "ev", io.ErrUnexpectedEOF},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(test.firstResponse, testutil.RespondWithText(200, retriedEvent))
			transport := retryhttp.New(base, retryErrorEvents(10*time.Second), retryhttp.Idempotent(!test.isWrite))
			result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "POST", testutil.MockURL, strings.NewReader("prompt")))
			assert.Equal(t, test.expectedText, result.Text)
			assert.ErrorIs(t, result.ReadErr, test.expectedReadErr)
		})
	}
}

func TestPeekWithTimeout_SilentStream_EndsAtTheTimeoutOrDeadline(t *testing.T) {
	t.Parallel()
	for timeout, expected := range map[time.Duration]time.Duration{10 * time.Second: 10 * time.Second, time.Hour: time.Minute} {
		testutil.RunVirtual(t, timeout.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			base := testutil.NewScript(testutil.RespondWithBody(200, testutil.NewStalledBody()))
			resp, err := retryhttp.New(base, retryErrorEvents(timeout)).RoundTrip(testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
			if err == nil {
				defer resp.Body.Close()
			}
			assert.Equal(t, expected, time.Since(base.StartTime))
			assert.Equal(t, 1, base.CountSends())
		})
	}
}

func TestPeek_ByteCount_IsLimitedAndLeavesTheBodyWhole(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 100<<10)
	for byteCount, expectedLength := range map[int]int{-1: 0, 0: 0, 5: 5, math.MaxInt: 64 << 10} {
		testutil.RunVirtual(t, strconv.Itoa(byteCount), func(t *testing.T) {
			transport := retryhttp.New(testutil.RespondWithText(200, content), retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
				peeked := a.Peek(byteCount)
				assert.True(t, string(peeked) == content[:expectedLength])
				clear(peeked)
				return false
			}))
			assert.True(t, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Text == content)
		})
	}
	assert.Nil(t, retryhttp.Attempt{}.PeekWithTimeout(1, time.Hour))
}
