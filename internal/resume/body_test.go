package resume

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResumableBody_SourceEnds_ReturnsResult(t *testing.T) {
	t.Parallel()
	errChecksum := errors.New("checksum mismatch")
	etag := []string{"ETag", `"1"`}
	reported := []string{"fail", "end false"}
	for name, test := range map[string]struct {
		length        int64
		endErr        error
		header        []string
		expectedErr   error
		expectedCalls []string
	}{
		"EOF at the length":                {5, io.EOF, etag, nil, nil},
		"EOF before the length":            {9, io.EOF, etag, nil, nil},
		"EOF with no length":               {unknown, io.EOF, etag, nil, nil},
		"connection lost at the length":    {5, io.ErrUnexpectedEOF, etag, nil, nil},
		"other error at the length":        {5, errChecksum, etag, errChecksum, reported},
		"connection lost after the length": {3, io.ErrUnexpectedEOF, etag, io.ErrUnexpectedEOF, reported},
		"no validator":                     {9, io.ErrUnexpectedEOF, nil, io.ErrUnexpectedEOF, reported},
		"recent Last-Modified":             {9, io.ErrUnexpectedEOF, []string{"Last-Modified", oldDate, "Date", oldDate}, io.ErrUnexpectedEOF, reported},
	} {
		t.Run(name, func(t *testing.T) {
			fetcher := new(scriptedFetcher)
			config := fetcher.newConfig()
			config.ReportsFailures = true
			resp := newResponse(200, test.length, "whole", test.endErr, test.header...)
			WrapBody(resp, config)
			data, err := io.ReadAll(iotest.OneByteReader(resp.Body))
			assert.Equal(t, "whole", string(data))
			assert.Equal(t, test.expectedErr, err)

			_, err = resp.Body.Read(make([]byte, 1))
			assert.Equal(t, cmp.Or(test.expectedErr, io.EOF), err, "a further Read")
			assert.Equal(t, test.expectedCalls, fetcher.calls)
		})
	}
}

func TestResumableBody_ReadAfterClose_StartsNoDownload(t *testing.T) {
	t.Parallel()
	fetcher := new(scriptedFetcher)
	resp := newResponse(200, 9, "", io.ErrUnexpectedEOF, "ETag", `"1"`)
	source := resp.Body.(*countingBody)
	WrapBody(resp, fetcher.newConfig())
	require.NoError(t, resp.Body.Close())
	require.NoError(t, resp.Body.Close())

	_, err := resp.Body.Read(make([]byte, 1))
	assert.Same(t, io.ErrUnexpectedEOF, err)
	assert.Empty(t, fetcher.calls)
	assert.Equal(t, 1, source.closeCount)
}

func TestResumableBody_CallerModifiesHeader_UsesSnapshot(t *testing.T) {
	t.Parallel()
	fetcher := &scriptedFetcher{responses: []*http.Response{newResponse(200, 6, "abcdef", io.EOF, "ETag", `"2"`)}}
	resp := newResponse(200, 6, "abc", io.ErrUnexpectedEOF, "ETag", `"1"`)
	WrapBody(resp, fetcher.newConfig())
	resp.Header.Set("ETag", `"2"`)
	_, err := io.ReadAll(resp.Body)
	assert.ErrorIs(t, err, errValidatorChanged)
}
