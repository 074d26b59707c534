package resume

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildRequest_State_SelectsRangeOrFull(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		download      *download
		expectedRange string
	}{
		"strong ETag":    {newBrokenDownload(20_480, 200, 50_000, "ETag", `"1"`), "bytes=16384-"},
		"caller's range": {newBrokenDownload(20_480, 206, 50_000, "ETag", `"1"`, "Content-Range", "bytes 100-50099/90000"), "bytes=16484-50099"},
		"short prefix":   {newBrokenDownload(minComparedSize, 200, 50_000, "ETag", `"1"`), "bytes=0-"},
		"too few bytes":  {newBrokenDownload(minComparedSize-1, 200, 50_000, "ETag", `"1"`), ""},
		"weak ETag":      {newBrokenDownload(20_480, 200, 50_000, "ETag", `W/"1"`), ""},
		"multipart":      {newBrokenDownload(20_480, 206, 50_000, "ETag", `"1"`, "Content-Type", "multipart/byteranges"), ""},
	} {
		assert.Equal(t, test.expectedRange, test.download.buildRequest(t.Context()).Header.Get("Range"), name)
	}
}

func TestSelectFallback_Rejection_DeterminesNextRequest(t *testing.T) {
	t.Parallel()
	errStatus := errors.New("unexpected status")
	for name, test := range map[string]struct {
		statusCode  int
		rejection   error
		hasFallback bool
	}{
		"wrong range":          {206, errWrongRange, true},
		"bytes differ":         {206, errBytesDiffer, true},
		"full response needed": {206, errFullResponseNeeded, true},
		"403":                  {403, errStatus, true},
		"416":                  {416, errStatus, true},
		"404":                  {404, errStatus, false},
		"410":                  {410, errStatus, false},
		"302":                  {302, errStatus, false},
		"validator changed":    {200, errValidatorChanged, false},
		"live stream":          {200, errVerifyTimeout, false},
	} {
		d := newBrokenDownload(20_480, 200, 50_000, "ETag", `"1"`)
		resp := newResponse(test.statusCode, 0, "", io.EOF)
		require.NotEmpty(t, d.buildRequest(t.Context()).Header.Get("Range"))
		assert.Equal(t, test.hasFallback, d.selectFallback(resp, test.rejection), name)
		if test.hasFallback {
			assert.Empty(t, d.buildRequest(t.Context()).Header.Get("Range"), name)
			assert.False(t, d.selectFallback(resp, test.rejection), "%s: after a full request", name)
		}
	}
}

// delayedReader sleeps for delayPerMiB for each MiB that it returns.
type delayedReader struct {
	io.Reader
	delayPerMiB time.Duration
}

func (r delayedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	time.Sleep(r.delayPerMiB * time.Duration(n) / (1 << 20))
	return n, err
}

func TestVerifyPart_SlowPrefix_TimesOutOnlyWithNoLength(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("x", 3<<20)
	for name, test := range map[string]struct {
		length      int64
		delayPerMiB time.Duration
		expectedErr error
	}{
		"no length, fast": {unknown, time.Second, nil},
		"no length, slow": {unknown, 2 * time.Second, errVerifyTimeout},
		"length, slow":    {3 << 20, time.Minute, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				second := newResponse(200, test.length, "", io.EOF, "ETag", `W/"1"`)
				second.Body = io.NopCloser(delayedReader{strings.NewReader(content), test.delayPerMiB})
				first := newResponse(200, test.length, content[1:], io.ErrUnexpectedEOF, "ETag", `W/"1"`)
				_, err := readThrough(t, first, &scriptedFetcher{responses: []*http.Response{second}})
				assert.Equal(t, test.expectedErr, err)
			})
		})
	}
}
