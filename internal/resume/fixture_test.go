package resume

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
)

const (
	oldDate   = "Sun, 06 Nov 1994 08:49:37 GMT"
	laterDate = "Sun, 06 Nov 1994 08:49:38 GMT"
)

// newHeader builds a header from a list of names and values.
func newHeader(pairs ...string) http.Header {
	header := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		header.Add(pair[0], pair[1])
	}
	return header
}

// countingBody counts the calls of Close.
type countingBody struct {
	io.Reader
	closeCount int
}

func (b *countingBody) Close() error {
	b.closeCount++
	return nil
}

// newResponse returns a response that declares length, and whose body is text followed by endErr.
func newResponse(statusCode int, length int64, text string, endErr error, header ...string) *http.Response {
	body := &countingBody{Reader: io.MultiReader(strings.NewReader(text), iotest.ErrReader(endErr))}
	return &http.Response{StatusCode: statusCode, ContentLength: length, Header: newHeader(header...), Body: body}
}

func newMetadata(statusCode int, length int64, header ...string) *contentMetadata {
	metadata := new(contentMetadata)
	metadata.readResponse(newResponse(statusCode, length, "", io.EOF, header...))
	return metadata
}

func newGet(url string, header ...string) *http.Request {
	req := httptest.NewRequest("GET", url, nil)
	req.Header = newHeader(header...)
	return req
}

func generateContent(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// scriptedFetcher returns its responses in order, then gives up. It records every call.
type scriptedFetcher struct {
	responses  []*http.Response
	unsafeHost string // IsSafeToRepeat is false for this host
	calls      []string
}

func (f *scriptedFetcher) newConfig() Config {
	newFetcher := func(*http.Request, int) Fetcher { return f }
	return Config{Request: newGet("https://api.test/"), NewFetcher: newFetcher, Resumable: true}
}

func (f *scriptedFetcher) Fetch(req *http.Request, cause error) (*http.Response, int) {
	action := "retry"
	if cause == nil {
		action = "fetch"
	}
	f.calls = append(f.calls, action+" "+cmp.Or(req.Header.Get("Range"), "full"))
	if len(f.responses) == 0 {
		return nil, 0
	}
	resp := f.responses[0]
	f.responses = f.responses[1:]
	return resp, 0
}

func (f *scriptedFetcher) IsSafeToRepeat(req *http.Request) bool { return req.URL.Host != f.unsafeHost }

func (f *scriptedFetcher) RecordProgress() { f.calls = append(f.calls, "progress") }

func (f *scriptedFetcher) Fail(cause, rejection error) error {
	f.calls = append(f.calls, "fail")
	return cmp.Or(rejection, cause)
}

func (f *scriptedFetcher) End(finished bool) { f.calls = append(f.calls, fmt.Sprint("end ", finished)) }

// readThrough wraps first, reads it to the end with fetcher supplying further parts, and closes it.
func readThrough(t *testing.T, first *http.Response, fetcher *scriptedFetcher) (string, error) {
	t.Helper()
	WrapBody(first, fetcher.newConfig())
	data, err := io.ReadAll(first.Body)
	assert.NoError(t, first.Body.Close())
	return string(data), err
}

// newBrokenDownload returns the download of a response that broke after deliveredCount bytes.
func newBrokenDownload(deliveredCount int, statusCode int, length int64, header ...string) *download {
	body := &resumableBody{config: new(scriptedFetcher).newConfig()}
	body.metadata.readResponse(newResponse(statusCode, length, "", io.EOF, header...))
	body.delivered.Write(make([]byte, deliveredCount))
	return newDownload(body, io.ErrUnexpectedEOF)
}
