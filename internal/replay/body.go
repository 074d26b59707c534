// Package replay owns a request's body for the length of a call, and gives each
// attempt a reader of the same bytes.
//
// A body is replayed from the first of these that applies:
//
//   - Its own bytes, if they are in memory (memory.go).
//   - The request's GetBody, verified against a hash of the body (get_body.go).
//   - ReadAt, for a file, verified in the same way (file.go).
//   - A recording that is made as the body is sent, in the manner of [io.TeeReader]
//     (recording.go). It is kept in memory, or spilled to disk (store.go).
package replay

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/readahead"
)

// ErrNotReplayable means that the body cannot be sent again.
var ErrNotReplayable = errors.New("retryhttp: the request body cannot be sent again")

var errAttemptEnded = errors.New("retryhttp: read of a request body whose attempt has ended")

// maxCopySize is the largest body that is copied into memory, to be hedged or after
// it has been verified.
const maxCopySize = 1 << 20

// Limits bound the recording of a body that can be read only once.
type Limits struct {
	Bytes int64
	// Capped counts the recording towards the memory limit of the whole process.
	Capped bool
	// Spill moves the recording to a file in Dir as it grows.
	Spill bool
	Dir   string
}

// A source replays a body that is not in memory. It owns the caller's body.
type source interface {
	// open returns a reader from the first byte. An earlier reader may then fail, but
	// never yields a wrong byte or an early io.EOF.
	open() (io.ReadCloser, error)
	// isReplayable reports whether open is expected to succeed.
	isReplayable() bool
	// verify checks that the reader from open will yield the bytes that were sent before.
	verify(ctx context.Context) error
	// endReplay declares that open will not be called again.
	endReplay()
	// close closes the caller's body. It may be called more than once.
	close()
}

// Body is the request body of one call. Use it in this order: Begin; Attach for each
// attempt, with Reserve and Prepare between attempts; End. It is for one goroutine.
type Body struct {
	req     *http.Request // nil if there is no body
	memory  *memoryBody   // nil unless the body is in memory
	source  source        // nil if there is no body, or it is in memory
	trailer http.Header   // as the caller declared it, before it had values

	next    io.ReadCloser  // opened for the next attempt; nil if that reads req.Body itself
	current *attemptReader // given to the latest attempt; nil if it needed none
}

// Begin takes ownership of the body of req, if it has one.
func (b *Body) Begin(req *http.Request, limits Limits) {
	if !httpmsg.HasBody(req) {
		return
	}
	b.req = req
	b.memory = newMemoryBody(req.Body)
	if b.memory != nil {
		return
	}
	b.trailer = req.Trailer.Clone()
	if req.GetBody != nil {
		source := newGetBodySource(req)
		b.source = source
		b.next = source.original
		return
	}
	if file := newFileSource(req.Body, limits.Bytes); file != nil {
		b.source = file
	} else {
		b.source = newRecording(req.Body, req.ContentLength, limits)
	}
	b.next, _ = b.source.open()
}

// NewReplayRequest returns req, the request given to Begin, for use with BeginFromGetBody
// in a later call. If its GetBody could be stale, the result is a copy with a verified one.
func (b *Body) NewReplayRequest(req *http.Request) *http.Request {
	if b.req == nil || req.GetBody == nil {
		return req
	}
	replayed := *req
	if b.memory != nil {
		replayed.GetBody = b.memory.open
	} else {
		replayed.GetBody = b.source.open
	}
	return &replayed
}

// BeginFromGetBody is Begin for a request whose Body an earlier call has consumed. It
// must come from NewReplayRequest. Prepare must precede the first Attach.
func (b *Body) BeginFromGetBody(req *http.Request) {
	*b = Body{}
	if httpmsg.HasBody(req) {
		b.req = req
		b.source = &getBodySource{getBody: req.GetBody}
	}
}

// CanUseOriginal reports whether the first attempt can be given the caller's own
// request, in place of a copy and a call to Attach.
func (b *Body) CanUseOriginal() bool { return b.req == nil || b.next == nil && b.req.GetBody == nil }

// Attach sets Body, GetBody and Trailer in req, an attempt's copy of the caller's request.
//
// GetBody is replaced because net/http resends requests with it, and it is stale if
// middleware above has changed only Body.
func (b *Body) Attach(req *http.Request) {
	next := b.next
	b.next = nil
	if b.memory != nil {
		// An unwrapped body lets net/http send it in one write with the headers.
		if next != nil {
			req.Body = next
		}
		if req.GetBody != nil && !wasConsumed(b.memory.getSize(), req.ContentLength) {
			req.GetBody = b.memory.open
		}
		return
	}
	if next == nil {
		return
	}
	// The caller sets its trailer values as the body ends, which may be while a later
	// attempt is sending their names. So each attempt has its own map.
	trailers := trailerLink{from: b.req.Trailer, to: b.trailer.Clone()}
	req.Trailer = trailers.to
	reader := newAttemptReader(next, trailers)
	reader.closeOnCancel(req.Context())
	req.Body = reader
	b.current = reader
	if source, ok := b.source.(*getBodySource); ok {
		req.GetBody = source.newAttemptGetBody(reader)
	}
}

// wasConsumed reports whether a body of size bytes had been read before the call, as
// when a request is sent a second time. Only GetBody then has its bytes.
func wasConsumed(size, contentLength int64) bool { return size == 0 && contentLength > 0 }

// GetReadError returns the error that the caller's reader gave the latest attempt, if any.
func (b *Body) GetReadError() error {
	if b.current == nil {
		return nil
	}
	return b.current.getReadError()
}

// IsReplayable reports whether another attempt can be expected to get the body.
func (b *Body) IsReplayable() bool {
	return b.GetReadError() == nil && (b.source == nil || b.source.isReplayable())
}

// Reserve runs before the wait for a retry. It stops the latest attempt's reading, and
// opens the next reader while the failed response can still be returned whole. If that
// response is buffered, GetBody is not called until Prepare, when the attempt has ended.
func (b *Body) Reserve(isResponseBuffered bool) error {
	if isResponseBuffered && b.usesGetBody() {
		return nil
	}
	return b.openNext()
}

// Prepare runs just before each retry. It returns ErrNotReplayable if the body cannot
// be opened or has changed, and another error if reading it failed or ctx has ended.
func (b *Body) Prepare(ctx context.Context) error {
	err := b.openNext()
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil || b.source == nil:
		return err
	default:
		return b.source.verify(ctx)
	}
}

func (b *Body) usesGetBody() bool {
	_, ok := b.source.(*getBodySource)
	return ok
}

func (b *Body) openNext() error {
	if b.req == nil || b.next != nil {
		return nil
	}
	if b.memory != nil {
		b.next = b.memory.newReader()
		return nil
	}
	// Some GetBody functions rewind the reader that the latest attempt is using.
	if b.current != nil && b.usesGetBody() {
		httpmsg.Close(b.current)
		if err := b.current.waitForRead(clock.NewCaller(b.req)); err != nil {
			return ErrNotReplayable
		}
	}
	next, err := b.source.open()
	if err != nil {
		return ErrNotReplayable
	}
	if b.current != nil {
		httpmsg.Close(b.current)
	}
	b.next = next
	b.current = nil
	return nil
}

// PrepareConcurrentReads makes it possible for two attempts to read the body at once,
// and reports whether it could. It must precede the first Attach.
//
// The readers from GetBody may share state, so both attempts read a copy in memory.
func (b *Body) PrepareConcurrentReads(caller clock.Caller) bool {
	switch {
	case b.req == nil:
		return true
	case b.req.GetBody == nil || b.req.Trailer != nil:
		return false
	case b.memory != nil:
		// The slower attempt may still be reading when the caller reuses its buffer.
		b.memory.copyBytes()
	case b.req.ContentLength > maxCopySize:
		return false
	default:
		replacement, data, complete := readahead.ReadAll(caller, b.next, maxCopySize)
		if !complete {
			b.next = replacement
			return false
		}
		b.source.close()
		b.source = nil
		b.memory = new(memoryBody)
		b.memory.bytes.Reset(data)
	}
	b.next = b.memory.newReader()
	return true
}

// OpenConcurrentReader opens a reader for one more attempt, after PrepareConcurrentReads
// has reported true.
func (b *Body) OpenConcurrentReader() {
	if b.req != nil {
		b.next = b.memory.newReader()
	}
}

// End closes the caller's body once the last attempt has finished with it. That may be
// long after resp has arrived, as in a bidirectional stream. resp is nil if the call
// ends without a response.
func (b *Body) End(resp *http.Response) {
	if b.next != nil {
		httpmsg.Close(b.next)
		b.next = nil
	}
	if b.source == nil {
		return
	}
	b.source.endReplay()
	reader := b.current
	if reader == nil {
		b.source.close()
		return
	}
	reader.closeSourceWhenDone(b.source)
	switch {
	case reader.isDone():
	case resp == nil:
		httpmsg.Close(reader)
	case resp.ProtoMajor < 2 && !httpmsg.IsUpgraded(resp):
		// Mocks do not close request bodies. Over HTTP/1, an upload cannot outlive its response.
		httpmsg.WrapResponseBody(resp, httpmsg.BodyHooks{OnClose: func() { httpmsg.Close(reader) }})
	}
}
