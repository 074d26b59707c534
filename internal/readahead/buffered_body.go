package readahead

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// A buffer doubles as bytes arrive. Content-Length sets only its first size, up to
// a limit, because a server can declare more than it sends.
const (
	// minBufferSize is for a body of unknown length, and fits a typical JSON error.
	minBufferSize = 512
	// initialBufferSize is the limit for a peek or a drain.
	initialBufferSize = 16 << 10
	// maxPreallocatedSize is the limit for Buffer, whose user expects large bodies.
	maxPreallocatedSize = 32 << 20
)

// A bufferedBody yields the bytes that were read ahead, then the rest of its source.
//
// An io.Reader has no timeout, so a goroutine reads ahead. A Read of the source that
// outlasts the timeout still appends its bytes to the buffer.
type bufferedBody struct {
	source httpmsg.Body
	// startTime is the origin of the timeouts of Peek and Drain, so that several
	// calls on one body do not add up.
	startTime time.Time

	mu         sync.Mutex
	buffer     []byte
	offset     int           // bytes of buffer that Read has returned
	minLength  int           // the goroutine stops when buffer is this long
	maxLength  int           // and never makes it longer than this
	fillDone   chan struct{} // closed when the goroutine stops; nil if none is running
	err        error         // how the source ended; nil if it has not
	panicValue any           // from the goroutine's Read; raised again in the consumer
}

func newBufferedBody(source io.ReadCloser, capacity int) *bufferedBody {
	return &bufferedBody{source: httpmsg.Body{Source: source}, startTime: time.Now(), buffer: make([]byte, 0, capacity)}
}

// wrapResponse returns resp.Body as a bufferedBody, wrapping it if it is not one yet.
func wrapResponse(resp *http.Response, maxCapacity int64) *bufferedBody {
	if body, ok := resp.Body.(*bufferedBody); ok {
		return body
	}
	capacity := minBufferSize
	if resp.ContentLength > 0 {
		// The extra byte lets a Read reach io.EOF without growing the buffer.
		capacity = int(min(resp.ContentLength, maxCapacity)) + 1
	}
	body := newBufferedBody(resp.Body, capacity)
	resp.Body = body
	return body
}

// getRemainingTime returns what is left of timeout since startTime. It leaves at
// least half of the caller's time for a retry.
func (b *bufferedBody) getRemainingTime(caller clock.Caller, timeout time.Duration) time.Duration {
	return min(timeout, caller.Remaining()/2) - time.Since(b.startTime)
}

// fill waits until minLength bytes are buffered, the source ends, timeout passes or
// the caller is canceled. It does not read beyond maxLength. It returns the buffered
// bytes and, if the source has ended, its error.
func (b *bufferedBody) fill(caller clock.Caller, minLength, maxLength int, timeout time.Duration) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.buffer) < minLength && b.err == nil && timeout > 0 {
		b.minLength = minLength
		b.maxLength = maxLength
		if b.fillDone == nil {
			b.fillDone = make(chan struct{})
			go b.runFill()
		}
		fillDone := b.fillDone
		b.mu.Unlock()
		clock.Receive(caller, fillDone, timeout)
		b.mu.Lock()
		b.minLength = 0
	}
	if b.panicValue != nil {
		panic(b.panicValue)
	}
	return b.buffer, b.err
}

func (b *bufferedBody) runFill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.buffer) < b.minLength && b.err == nil {
		length := len(b.buffer)
		if length == cap(b.buffer) {
			b.buffer = slices.Grow(b.buffer, min(length, b.maxLength-length))
		}
		free := b.buffer[length:min(cap(b.buffer), b.maxLength)]
		b.mu.Unlock()
		n, panicValue, err := b.readAndRecover(free)
		b.mu.Lock()
		if b.err == nil { // not truncated during the Read
			b.buffer = b.buffer[:length+n]
			b.panicValue = panicValue
			b.err = err
		}
	}
	close(b.fillDone)
	b.fillDone = nil
}

func (b *bufferedBody) readAndRecover(p []byte) (n int, panicValue any, err error) {
	defer func() {
		panicValue = recover()
		if panicValue != nil {
			err = errTruncated
		}
	}()
	n, err = b.source.Read(p)
	return n, nil, err
}

// truncate ends the body after the buffered bytes, unless the source has ended.
func (b *bufferedBody) truncate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = errTruncated
	}
}

func (b *bufferedBody) Read(p []byte) (int, error) {
	n, handled, err := b.readBuffer(p)
	if handled {
		return n, err
	}
	return b.source.Read(p)
}

// readBuffer serves a Read from the buffer. It reports false if the buffer is used
// up and the source has not ended.
func (b *bufferedBody) readBuffer(p []byte) (n int, handled bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if fillDone := b.fillDone; fillDone != nil && b.offset == len(b.buffer) && b.err == nil {
		b.mu.Unlock()
		<-fillDone
		b.mu.Lock()
	}
	if b.offset < len(b.buffer) {
		n = copy(p, b.buffer[b.offset:])
		b.offset += n
		return n, true, nil
	}
	if b.panicValue != nil {
		panic(b.panicValue)
	}
	return 0, b.err != nil, b.err
}

// Close closes the source. The buffered bytes stay readable.
func (b *bufferedBody) Close() error { return b.source.Close() }
