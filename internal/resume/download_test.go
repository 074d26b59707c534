package resume

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDownload_Parts_NotifyFetcherOfEachStep(t *testing.T) {
	t.Parallel()
	content := generateContent(100_000)
	newRange := func(start, end, sentEnd int, endErr error) *http.Response {
		contentRange := fmt.Sprintf("bytes %d-%d/100000", start, end-1)
		return newResponse(206, int64(end-start), content[start:sentEnd], endErr, "ETag", `"1"`, "Content-Range", contentRange)
	}
	for name, test := range map[string]struct {
		responses      []*http.Response
		expectedLength int
		expectedErr    error
		expectedCalls  []string
	}{
		"one range": {
			[]*http.Response{newRange(16_384, 100_000, 100_000, io.EOF)},
			100_000, nil, []string{"retry bytes=16384-", "progress", "end true"},
		},
		"connection lost after the last byte": {
			[]*http.Response{newRange(16_384, 100_000, 100_000, io.ErrUnexpectedEOF)},
			100_000, nil, []string{"retry bytes=16384-", "progress", "end true"},
		},
		"break before progress": {
			[]*http.Response{newRange(16_384, 100_000, 26_384, io.ErrUnexpectedEOF)},
			26_384, io.ErrUnexpectedEOF, []string{"retry bytes=16384-", "retry bytes=21384-", "fail", "end false"},
		},
		"short range is no failure": {
			[]*http.Response{newRange(16_384, 26_384, 26_384, io.EOF), newRange(21_384, 100_000, 100_000, io.EOF)},
			100_000, nil, []string{"retry bytes=16384-", "progress", "fetch bytes=21384-", "progress", "end true"},
		},
		"base cannot decode a range": {
			[]*http.Response{newRange(16_384, 100_000, 16_384, errors.New("bad tag")), newResponse(200, 100_000, content, io.EOF, "ETag", `"1"`)},
			100_000, nil, []string{"retry bytes=16384-", "fetch full", "progress", "end true"},
		},
		"fetcher gives up": {nil, 20_480, io.ErrUnexpectedEOF, []string{"retry bytes=16384-", "fail", "end false"}},
	} {
		t.Run(name, func(t *testing.T) {
			first := newResponse(200, 100_000, content[:20_480], io.ErrUnexpectedEOF, "ETag", `"1"`)
			bodies := []*countingBody{first.Body.(*countingBody)}
			for _, resp := range test.responses {
				bodies = append(bodies, resp.Body.(*countingBody))
			}
			fetcher := &scriptedFetcher{responses: test.responses}
			text, err := readThrough(t, first, fetcher)
			assert.True(t, text == content[:test.expectedLength], "read %d bytes", len(text))
			assert.Equal(t, test.expectedErr, err)
			assert.Equal(t, test.expectedCalls, fetcher.calls)
			for index, body := range bodies {
				assert.Equal(t, 1, body.closeCount, "body %d", index)
			}
		})
	}
}

func TestDownload_ClosedAfterLastByte_IsFinished(t *testing.T) {
	t.Parallel()
	fetcher := &scriptedFetcher{responses: []*http.Response{newResponse(200, 6, "abcdef", io.EOF, "ETag", `"1"`)}}
	resp := newResponse(200, 6, "abc", io.ErrUnexpectedEOF, "ETag", `"1"`)
	WrapBody(resp, fetcher.newConfig())
	_, err := io.ReadFull(resp.Body, make([]byte, 6))
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, []string{"retry full", "progress", "end true"}, fetcher.calls)

	_, err = resp.Body.Read(make([]byte, 1))
	assert.Same(t, errBodyClosed, err)
}

func TestMayBeIntegrityError_CauseAndPosition_Decide(t *testing.T) {
	t.Parallel()
	errOther := errors.New("checksum mismatch")
	for name, test := range map[string]struct {
		cause    error
		length   int64
		expected bool
	}{
		"connection lost near the end": {io.ErrUnexpectedEOF, 200, false},
		"other error near the end":     {errOther, 200, true},
		"other error with no length":   {errOther, unknown, true},
		"other error far from the end": {errOther, 1 << 20, false},
	} {
		assert.Equal(t, test.expected, newBrokenDownload(100, 200, test.length).mayBeIntegrityError(test.cause), name)
	}
}
