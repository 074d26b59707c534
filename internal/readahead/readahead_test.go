package readahead

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// A delay is a reader that sleeps, and then ends.
type delay time.Duration

func (d delay) Read([]byte) (int, error) {
	time.Sleep(time.Duration(d))
	return 0, io.EOF
}

func newText(text string) io.Reader { return strings.NewReader(text) }

func newBreak() io.Reader { return iotest.ErrReader(io.ErrUnexpectedEOF) }

// newResponse returns a response of unknown length whose body is parts, in order.
func newResponse(parts ...io.Reader) *http.Response {
	return &http.Response{Header: http.Header{}, Body: io.NopCloser(io.MultiReader(parts...)), ContentLength: -1}
}

func newCaller(t *testing.T) clock.Caller { return clock.Caller{Context: t.Context()} }

// runVirtual runs a subtest in virtual time, and lets any delay in it end.
func runVirtual(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t)
			time.Sleep(24 * time.Hour)
		})
	})
}

func TestDrain_ThenCloseSource_KeepsWhatWasRead(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		size             int
		suffix           io.Reader
		expectedDuration time.Duration
		expectedErr      error
	}{
		"empty":          {0, newText(""), 0, nil},
		"at the limit":   {maxDrainSize, newText(""), 0, nil},
		"over the limit": {maxDrainSize + 1, newText("more"), 0, errTruncated},
		"stalled":        {5, delay(time.Hour), drainTimeout, errTruncated},
		"broken":         {5, newBreak(), 0, io.ErrUnexpectedEOF},
	} {
		runVirtual(t, name, func(t *testing.T) {
			resp := newResponse(newText(strings.Repeat("x", test.size)), test.suffix)
			startTime := time.Now()
			assert.Equal(t, test.expectedErr != errTruncated, Drain(newCaller(t), resp))
			assert.Equal(t, test.expectedDuration, time.Since(startTime))
			CloseSource(resp)

			content, err := io.ReadAll(resp.Body)
			assert.Len(t, content, test.size)
			assert.Equal(t, test.expectedErr, err)
			assert.Equal(t, name == "broken", GetReadError(resp) != nil)
		})
	}
}

func TestGetReadError_NoReadAhead_ReturnsNil(t *testing.T) {
	t.Parallel()
	assert.NoError(t, GetReadError(nil))
	assert.NoError(t, GetReadError(newResponse(newBreak())))
}

func TestBuffer(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		limit            int
		contentLength    int64
		suffix           io.Reader
		expectedDuration time.Duration
		expectedErr      error
	}{
		"whole":                   {4, -1, newText(""), 0, nil},
		"broken within the limit": {4, -1, newBreak(), 0, io.ErrUnexpectedEOF},
		"broken over the limit":   {3, -1, newBreak(), 0, nil},
		"declared over the limit": {4, 5, newBreak(), 0, nil},
		"slow, with a length":     {9, 4, delay(time.Minute), time.Minute, nil},
		"a live stream":           {9, -1, delay(time.Minute), streamTimeout, nil},
	} {
		runVirtual(t, name, func(t *testing.T) {
			resp := newResponse(newText("half"), test.suffix)
			resp.ContentLength = test.contentLength
			startTime := time.Now()
			assert.Equal(t, test.expectedErr, Buffer(newCaller(t), resp, test.limit))
			assert.Equal(t, test.expectedDuration, time.Since(startTime))
			content, _ := io.ReadAll(resp.Body)
			assert.Equal(t, "half", string(content))
		})
	}
}

func TestReadAll_ReplacementYieldsEveryByte(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		limit    int
		delay    delay
		expected bool
	}{
		"at the limit":   {10, 0, true},
		"over the limit": {9, 0, false},
		"slow":           {10, delay(time.Minute), false},
	} {
		runVirtual(t, name, func(t *testing.T) {
			replacement, data, complete := ReadAll(newCaller(t), newResponse(newText("early "), test.delay, newText("late")).Body, test.limit)
			assert.Equal(t, test.expected, complete)
			assert.True(t, !complete || string(data) == "early late")
			require.NoError(t, iotest.TestReader(replacement, []byte("early late")))
		})
	}
}
