// Package readahead buffers the start of a body before its consumer reads it,
// within a timeout and without losing a byte. It is used to peek at a response for
// a retry rule, to drain a response before a retry, and to buffer a whole body.
//
// Each function replaces resp.Body with a reader of the buffered bytes followed by
// the rest of the source. Later calls on the same response share that buffer.
package readahead

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// maxDrainSize covers error pages with inline images and scripts.
	maxDrainSize = 1 << 20
	// drainTimeout is short, because a drain only saves a connection. It counts from
	// the first read-ahead of the body.
	drainTimeout = 250 * time.Millisecond
	// streamTimeout is the time after which Buffer treats a body of unknown length
	// as a live stream, and stops delaying it.
	streamTimeout = 2 * time.Second
)

var errTruncated = errors.New("retryhttp: response body cut short: it was too long or too slow to keep while waiting to retry")

// Drain buffers up to 1 MiB of a failed response, which frees its connection for
// reuse. It reports whether the source ended. Follow it with [CloseSource] or Close.
func Drain(caller clock.Caller, resp *http.Response) (ended bool) {
	if httpmsg.IsInMemory(resp.Body) {
		return true
	}
	body := wrapResponse(resp, initialBufferSize)
	_, err := body.fill(caller, maxDrainSize+1, maxDrainSize+1, body.getRemainingTime(caller, drainTimeout))
	return err != nil
}

// CloseSource closes the source of a body that has been read ahead. The buffered
// bytes stay readable. If they are not the whole body, they end in an error.
func CloseSource(resp *http.Response) {
	if body, ok := resp.Body.(*bufferedBody); ok {
		body.truncate()
		httpmsg.Close(body)
	}
}

// GetReadError returns the error, other than io.EOF, that the source of resp's body
// returned during a read-ahead. It returns nil if there was none, or resp is nil.
func GetReadError(resp *http.Response) error {
	if resp == nil {
		return nil
	}
	body, ok := resp.Body.(*bufferedBody)
	if !ok {
		return nil
	}
	body.mu.Lock()
	defer body.mu.Unlock()
	if body.err == io.EOF || body.err == errTruncated {
		return nil
	}
	return body.err
}

// Buffer reads the whole body of resp if it has at most limit bytes, and returns the
// error that interrupted it, if any. It leaves a longer body, or a live stream, to
// be read as usual.
func Buffer(caller clock.Caller, resp *http.Response, limit int) error {
	if resp.ContentLength > int64(limit) || httpmsg.IsInMemory(resp.Body) || httpmsg.IsEventStream(resp) {
		return nil
	}
	timeout := clock.Forever
	if resp.ContentLength <= 0 {
		timeout = streamTimeout
	}
	_, err := wrapResponse(resp, maxPreallocatedSize).fill(caller, limit+1, limit+1, timeout)
	switch err {
	case io.EOF:
		return nil
	case nil:
		return caller.Err()
	default:
		return err
	}
}

// ReadAll returns the bytes of a request body, and true, if it has at most limit
// bytes and ends within drainTimeout. In either case, replacement yields all the
// bytes of source, and closes it.
func ReadAll(caller clock.Caller, source io.ReadCloser, limit int) (replacement io.ReadCloser, data []byte, complete bool) {
	body := newBufferedBody(source, minBufferSize)
	data, err := body.fill(caller, limit+1, limit+1, drainTimeout)
	return body, data, err == io.EOF
}
