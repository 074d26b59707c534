package readahead

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// maxPeekSize is the most that a peek returns.
	maxPeekSize = 64 << 10
	// maxEncodedPeekSize is the most that a peek reads of an encoded body. An encoding
	// can be longer than its content.
	maxEncodedPeekSize = 2 * maxPeekSize
	// peekTimeout is longer than drainTimeout, because the retry decision depends on a
	// peek. It counts from the first read-ahead of the body.
	peekTimeout = 500 * time.Millisecond
	// continuationTimeout is how long PeekWithTimeout waits for the rest of a first
	// message whose end it cannot recognize. It covers a round trip between packets.
	continuationTimeout = 100 * time.Millisecond
)

var errPeekLimit = errors.New("retryhttp: the peek reached its timeout or size limit")

// Peek returns up to the first n bytes of resp's body, 64 KiB at most, waiting up
// to 500 ms. It reports complete if it got n bytes or the whole body.
//
// A body with a Content-Encoding of gzip or deflate is decoded for the result, and
// stays encoded in resp. One that cannot be decoded is returned as it is, and is
// not complete.
func Peek(caller clock.Caller, resp *http.Response, n int) (start []byte, complete bool) {
	if !isPeekable(resp) {
		return nil, true
	}
	body := wrapResponse(resp, initialBufferSize)
	reader := peekReader{body: body, caller: caller, deadline: time.Now().Add(body.getRemainingTime(caller, peekTimeout))}
	return reader.readStart(resp.Header, n, func([]byte) bool { return false })
}

// PeekWithTimeout is [Peek] for a body whose first message may be slow. The timeout
// counts from this call, and only the caller's cancellation or deadline shortens it.
//
// It does not delay a stream whose first message is shorter than n. For server-sent
// events it returns, complete, at the end of the first event that has data. For any
// other body of unknown length it returns 100 ms after the first byte that is not
// white space.
func PeekWithTimeout(caller clock.Caller, resp *http.Response, n int, timeout time.Duration) (start []byte, complete bool) {
	if !isPeekable(resp) {
		return nil, true
	}
	body := wrapResponse(resp, initialBufferSize)
	// A slow first message must not use up the time of a later Peek or Drain.
	defer func() { body.startTime = time.Now() }()
	reader := peekReader{body: body, caller: caller, deadline: time.Now().Add(timeout)}
	isEventStream := httpmsg.IsEventStream(resp)
	return reader.readStart(resp.Header, n, func(start []byte) bool {
		if isEventStream {
			return eventWithData.Match(start)
		}
		if resp.ContentLength <= 0 && len(bytes.TrimSpace(start)) > 0 {
			reader.shortenDeadline(continuationTimeout)
		}
		return false
	})
}

// eventWithData matches a server-sent event from a data field to the blank line
// that ends it. A line ends in CRLF, LF or CR. Keep-alive comments do not match.
var eventWithData = regexp.MustCompile(`(?s)(?:^\x{FEFF}?|[\r\n])data(?::.*?)?(?:\n\n|\r\r|\n\r)`)

func isPeekable(resp *http.Response) bool {
	return resp != nil && resp.Body != nil && resp.Body != http.NoBody && !httpmsg.IsUpgraded(resp)
}

// A peekReader reads a bufferedBody from its first byte without consuming it. At
// the deadline or at maxLength, Read returns errPeekLimit.
type peekReader struct {
	body      *bufferedBody
	caller    clock.Caller
	deadline  time.Time
	maxLength int
	offset    int
}

func (r *peekReader) Read(p []byte) (int, error) {
	if r.offset == r.maxLength {
		return 0, errPeekLimit
	}
	buffer, err := r.body.fill(r.caller, r.offset+1, r.maxLength, time.Until(r.deadline))
	n := copy(p, buffer[r.offset:min(len(buffer), r.maxLength)])
	r.offset += n
	switch {
	case r.offset < len(buffer):
		return n, nil
	case n == 0 && err == nil:
		return 0, errPeekLimit
	default:
		return n, err
	}
}

func (r *peekReader) shortenDeadline(timeout time.Duration) {
	if deadline := time.Now().Add(timeout); deadline.Before(r.deadline) {
		r.deadline = deadline
	}
}

// readStart returns up to n decoded bytes. It calls isComplete with the bytes so far
// after each Read, and stops early if that reports true.
func (r *peekReader) readStart(header http.Header, n int, isComplete func([]byte) bool) (start []byte, complete bool) {
	n = min(max(n, 0), maxPeekSize)
	encoding := getContentEncoding(header)
	if encoding != "" && n > 0 {
		r.maxLength = maxEncodedPeekSize
		start, err := readUpTo(newDecoder(encoding, r), n, isComplete)
		if len(start) > 0 || !isDecodingError(err) {
			return start, err == nil
		}
	}
	r.offset = 0
	r.maxLength = n
	start, err := readUpTo(r, n, isComplete)
	return start, err == nil && (encoding == "" || len(start) == 0)
}

// readUpTo reads until it has n bytes, isComplete reports true or the reader ends.
// It returns a nil error in each of those cases.
func readUpTo(reader io.Reader, n int, isComplete func([]byte) bool) ([]byte, error) {
	var data []byte
	for len(data) < n {
		length := len(data)
		if length == cap(data) {
			data = slices.Grow(data, min(max(length, minBufferSize), n-length))
		}
		count, err := reader.Read(data[length:min(cap(data), n)])
		data = data[:length+count]
		if err == io.EOF || len(data) == n || isComplete(data) {
			break
		}
		if err != nil {
			return data, err
		}
	}
	return data, nil
}
