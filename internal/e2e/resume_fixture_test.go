package e2e_test

import (
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

const (
	contentETag     = `"v1"`
	oldLastModified = "Sun, 06 Nov 1994 08:49:37 GMT"
	// noTruncation is a byte limit that no test content reaches.
	noTruncation = math.MaxInt
)

// truncatingWriter aborts the response after remainingCount body bytes.
type truncatingWriter struct {
	http.ResponseWriter
	remainingCount int
}

func (w *truncatingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.remainingCount)])
	w.remainingCount -= n
	if n < len(p) {
		testutil.FlushResponse(w.ResponseWriter)
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// truncateFirstResponse aborts the first response of handler after byteLimit body bytes.
func truncateFirstResponse(byteLimit int, handler testutil.Handler) testutil.Handler {
	return func(requestNumber int64, w http.ResponseWriter, r *http.Request) {
		if requestNumber == 1 {
			w = &truncatingWriter{w, byteLimit}
		}
		handler(requestNumber, w, r)
	}
}

// serveContent serves content with support for ranges. Header is a list of names and values.
func serveContent(w http.ResponseWriter, r *http.Request, content string, header ...string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	maps.Copy(w.Header(), testutil.NewHeader(header...))
	modifiedAt, _ := http.ParseTime(w.Header().Get("Last-Modified"))
	http.ServeContent(w, r, "", modifiedAt, strings.NewReader(content))
}

// respondWithContent is a base that calls serveContent, and breaks each body after byteLimit bytes.
func respondWithContent(content string, byteLimit int, header ...string) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		serveContent(recorder, req, content, header...)
		resp := recorder.Result()
		resp.Request = req
		if byteLimit < recorder.Body.Len() {
			resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, int64(byteLimit)), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		return resp, nil
	}
}

// newTruncatedReader returns text, and then the error of a lost connection.
func newTruncatedReader(text string) io.Reader {
	return io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
}

// newSilentBody returns a body whose Read blocks until it is closed.
func newSilentBody() io.ReadCloser {
	reader, _ := io.Pipe()
	return reader
}

// modifyStepResponse applies modify to each response of step.
func modifyStepResponse(step testutil.RoundTripFunc, modify func(*http.Response)) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := step(req)
		modify(resp)
		return resp, err
	}
}

func compressContent(content string) string {
	var buffer strings.Builder
	writer, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
	_, _ = io.WriteString(writer, content)
	_ = writer.Close()
	return buffer.String()
}

// downloadThrough sends a GET through a new transport over base, and reads the body.
func downloadThrough(t *testing.T, base http.RoundTripper, options ...retryhttp.Option) testutil.Result {
	return testutil.SendRequest(retryhttp.New(base, options...), testutil.NewGet(t, testutil.MockURL))
}

// downloadConcurrently sends callCount GETs at once, and reads their bodies.
func downloadConcurrently(t *testing.T, transport http.RoundTripper, callCount int) []testutil.Result {
	results := make([]testutil.Result, callCount)
	var calls sync.WaitGroup
	for index := range results {
		calls.Go(func() { results[index] = testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)) })
	}
	calls.Wait()
	return results
}

// assertDownloaded checks that result is exactly expected, without printing either.
func assertDownloaded(t *testing.T, expected string, result testutil.Result) {
	t.Helper()
	require.NoError(t, errors.Join(result.Err, result.ReadErr))
	assert.True(t, result.Text == expected, "read %d bytes that are not the expected %d", len(result.Text), len(expected))
}

// assertDownloadFailed checks that result is a prefix of content, and ends with an error for reason.
func assertDownloadFailed(t *testing.T, content string, reason retryhttp.Reason, result testutil.Result) {
	t.Helper()
	assert.True(t, strings.HasPrefix(content, result.Text), "the %d bytes read are not a prefix of the content", len(result.Text))
	failure, isFailure := errors.AsType[*retryhttp.Error](result.ReadErr)
	require.True(t, isFailure, "read error: %v", result.ReadErr)
	assert.Equal(t, reason, failure.Reason, failure)
}

// forEachDownloadProtocol runs test in virtual time, over HTTP/1.1 and HTTP/2. The base
// that test receives sends every request to handler, on an in-memory server.
func forEachDownloadProtocol(t *testing.T, handler testutil.Handler, test func(t *testing.T, base *http.Transport)) {
	t.Helper()
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		test(t, protocol.StartMemoryServer(t, handler).Base)
	})
}

func chooseRandomly[T any](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}
