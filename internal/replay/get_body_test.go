package replay

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGetBodySource_RetryNeedsEqualBytes(t *testing.T) {
	t.Parallel()
	for _, size := range []int{10, maxCopySize + 10} {
		content := generateContent(size)
		for name, test := range map[string]struct {
			getBodyContent string
			expected       error
		}{
			"equal":              {content, nil},
			"another first byte": {string([]byte{content[0] ^ 1}) + content[1:], ErrNotReplayable},
			"another last byte":  {content[:size-1] + string([]byte{content[size-1] ^ 1}), ErrNotReplayable},
			"shorter":            {content[:size-1], ErrNotReplayable},
			"longer":             {content + "x", ErrNotReplayable},
		} {
			for _, sentSize := range []int{0, size / 2, size, size + 1} {
				body := newReadOnceBody(content)
				call := beginCall(t, &http.Request{Body: body, GetBody: newGetBody(test.getBodyContent)}, Limits{})
				_, _ = call.sendBytes(sentSize)
				assert.Equal(t, test.expected, call.prepareRetry(), "%s, %d of %d bytes sent", name, sentSize, size)
				assert.EqualValues(t, 1, body.closeCount.Load())
			}
		}
	}
}

func TestGetBodySource_BodyBlocks_ComparesWhatWasRead(t *testing.T) {
	t.Parallel()
	for prefix, expected := range map[string]error{"hel": nil, "HEL": ErrNotReplayable, "": ErrNotReplayable} {
		for _, attemptIsReading := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				blocked, _ := io.Pipe()
				body := readCloser{io.MultiReader(strings.NewReader(prefix), blocked), blocked}
				call := beginCall(t, &http.Request{Body: body, GetBody: newGetBody("hello")}, Limits{})
				attempt := call.startAttempt()
				if attemptIsReading {
					go func() { _, _ = io.ReadAll(attempt.Body) }()
					synctest.Wait()
				}
				startTime := time.Now()
				assert.Equal(t, expected, call.prepareRetry(), "prefix %q", prefix)
				assert.LessOrEqual(t, time.Since(startTime), remainderTimeout)
			})
		}
	}
}

func TestGetBodySource_ReaderFromGetBodyBlocks_EndsWithTheContext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		blocked, _ := io.Pipe()
		req := &http.Request{Body: newReadOnceBody("hello"), GetBody: func() (io.ReadCloser, error) { return blocked, nil }}
		call := &testCall{original: req.WithContext(ctx)}
		call.Begin(call.original, Limits{})
		_, _ = call.sendBytes(100)
		assert.Equal(t, context.DeadlineExceeded, call.prepareRetry())
	})
}

func TestGetBodySource_SmallBody_CallsGetBodyOnceAndClosesItsReader(t *testing.T) {
	t.Parallel()
	var readers []*readOnceBody
	call := beginCall(t, &http.Request{Body: newReadOnceBody("hello"), GetBody: func() (io.ReadCloser, error) {
		readers = append(readers, newReadOnceBody("hello"))
		return readers[len(readers)-1], nil
	}}, Limits{})
	_, _ = call.sendBytes(2)
	require.NoError(t, call.prepareRetry())
	_, _ = call.sendBytes(2)
	require.Len(t, readers, 1)
	assert.EqualValues(t, 1, readers[0].closeCount.Load())
}

func TestGetBodySource_BaseCallsGetBody(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		body, getBodyContent string
		closesBody           bool
		expected             error
	}{
		"to sign":                    {"hello", "hello", false, nil},
		"to resend":                  {"hello", "hello", true, nil},
		"to resend, and it is stale": {"coded", "plain", true, ErrNotReplayable},
		"to resend a consumed body":  {"", "hello", true, nil},
	} {
		body := newReadOnceBody(test.body)
		attempt := beginCall(t, &http.Request{Body: body, GetBody: newGetBody(test.getBodyContent), ContentLength: 5}, Limits{}).startAttempt()
		if test.closesBody {
			_ = attempt.Body.Close()
		}
		reader, err := attempt.GetBody()
		require.Equal(t, test.expected, err, name)
		assert.Equal(t, test.closesBody, body.closeCount.Load() == 1, name)
		if err == nil {
			assert.NoError(t, iotest.TestReader(reader, []byte(test.getBodyContent)), name)
		}
		if !test.closesBody {
			assert.NoError(t, iotest.TestReader(attempt.Body, []byte(test.body)), name)
		}
	}
}
