package replay

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/digest"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// An attempt that fails early leaves part of the body unread, and perhaps all of it.
	// That part is hashed before the first retry, within these limits. They cover most
	// bodies, and bound the cost for a very large or slow one.
	maxRemainderSize = 32 << 20
	remainderTimeout = time.Second

	// interruptDelay is how long a Close waits for a concurrent Read of the original
	// body. Interrupting that Read closes the body, after which no more can be hashed.
	interruptDelay = 50 * time.Millisecond
)

// A getBodySource replays a body through the request's GetBody.
//
// Middleware that encrypts or redacts Body often leaves GetBody unchanged. So the first
// attempt reads Body through a hash, and a reader from GetBody is used only if it has
// the same hash.
type getBodySource struct {
	getBody       func() (io.ReadCloser, error)
	caller        clock.Caller
	contentLength int64
	original      *hashedBody // nil if getBody is trusted
}

func newGetBodySource(req *http.Request) *getBodySource {
	return &getBodySource{
		getBody:       req.GetBody,
		caller:        clock.NewCaller(req),
		contentLength: req.ContentLength,
		original:      &hashedBody{body: httpmsg.Body{Source: req.Body}, lock: make(chan struct{}, 1)},
	}
}

// open compares before it returns, so that no different byte is sent. It is safe for
// concurrent use.
func (s *getBodySource) open() (io.ReadCloser, error) {
	if s.original == nil {
		return s.callGetBody()
	}
	expected, isWhole, err := s.original.finishHash(s.caller)
	switch {
	case err != nil:
		return nil, err
	case isWhole && wasConsumed(expected.Len(), s.contentLength):
		return s.callGetBody()
	case !isWhole && expected.Len() == 0:
		return nil, ErrNotReplayable // there is nothing to compare
	}

	reader, err := s.callGetBody()
	if err != nil {
		return nil, err
	}
	candidate := &httpmsg.Body{Source: reader}
	stopAfterFunc := context.AfterFunc(s.caller.Context, func() { httpmsg.Close(candidate) })
	defer stopAfterFunc()
	if expected.Len() > maxCopySize {
		err = compareStart(candidate, expected, isWhole)
		httpmsg.Close(candidate)
		if err != nil {
			return nil, err
		}
		return s.callGetBody()
	}
	start := bytes.NewBuffer(make([]byte, 0, expected.Len()))
	if err := compareStart(io.TeeReader(candidate, start), expected, isWhole); err != nil {
		httpmsg.Close(candidate)
		return nil, err
	}
	return readCloser{io.MultiReader(start, candidate), candidate}, nil
}

func (s *getBodySource) callGetBody() (io.ReadCloser, error) {
	body, err := s.getBody()
	if err == nil && body == nil {
		return nil, ErrNotReplayable
	}
	return body, err
}

// newAttemptGetBody returns the GetBody function for the attempt that reads body.
func (s *getBodySource) newAttemptGetBody(body *attemptReader) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		// Before a resend, the base closes Body. Otherwise middleware needs a second
		// copy, to sign it for example, and Body must stay unread.
		open := s.callGetBody
		if body.body.IsClosed() {
			open = s.open
		}
		reader, err := open()
		if err != nil || body.trailers.to == nil {
			return reader, err
		}
		return newAttemptReader(reader, body.trailers), nil
	}
}

func (s *getBodySource) isReplayable() bool           { return true }
func (s *getBodySource) verify(context.Context) error { return nil }
func (s *getBodySource) endReplay()                   {}

func (s *getBodySource) close() {
	if s.original != nil {
		httpmsg.Close(&s.original.body)
	}
}

// compareStart reads expected.Len() bytes, and returns an error unless they have that
// digest. If isWhole is set, reader must also end there.
func compareStart(reader io.Reader, expected *digest.Digest, isWhole bool) error {
	limit := expected.Len()
	if isWhole {
		limit++
	}
	var actual digest.Digest
	defer actual.Release()
	if err := hashReader(&actual, reader, limit); err != nil && err != io.EOF {
		return err
	}
	if actual.Len() != expected.Len() || actual.Differs(expected) {
		return ErrNotReplayable
	}
	return nil
}

// hashReader adds up to limit bytes of reader to hash. It returns the reader's error,
// io.EOF included, or nil at the limit.
func hashReader(hash *digest.Digest, reader io.Reader, limit int64) error {
	buffer := newChunk(maxChunkSize)
	defer buffer.free()
	for limit > 0 {
		n, err := reader.Read(buffer.data[:min(maxChunkSize, limit)])
		hash.Write(buffer.data[:n])
		limit -= int64(n)
		if err != nil {
			return err
		}
	}
	return nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// A hashedBody is the first attempt's reader of a body that has GetBody. Its Close
// leaves an unfinished body open, so that finishHash can read the remainder.
type hashedBody struct {
	body httpmsg.Body

	// lock is a mutex that can be acquired with a timeout. It is held during each Read
	// of body, and guards the fields below.
	lock       chan struct{}
	hash       digest.Digest
	err        error // how body ended; nil if it has not, or was closed first
	isDetached bool  // the attempt may not read any more
}

func (h *hashedBody) Read(p []byte) (int, error) {
	h.lock <- struct{}{}
	defer h.unlock()
	if h.isDetached {
		return 0, errAttemptEnded
	}
	n, err := h.body.Read(p)
	h.hash.Write(p[:n])
	h.recordEndLocked(err)
	return n, err
}

func (h *hashedBody) Close() error {
	locked := h.tryLock(interruptDelay)
	if !locked {
		return h.body.Close()
	}
	defer h.unlock()
	h.isDetached = true
	if h.err == nil {
		return nil
	}
	return h.body.Close()
}

// finishHash hashes the remainder of the body and closes it. It returns the hash, which
// does not change afterwards, and whether that covers the whole body.
func (h *hashedBody) finishHash(caller clock.Caller) (hash *digest.Digest, isWhole bool, err error) {
	defer httpmsg.Close(&h.body)
	timeout := min(remainderTimeout, caller.Remaining()/2)
	locked := h.tryLock(timeout)
	if !locked {
		return nil, false, ErrNotReplayable
	}
	defer h.unlock()
	h.isDetached = true
	if h.err == nil && !h.body.IsClosed() {
		ctx, cancel := context.WithTimeout(caller.Context, timeout)
		defer cancel()
		stopAfterFunc := context.AfterFunc(ctx, func() { httpmsg.Close(&h.body) })
		defer stopAfterFunc()
		h.recordEndLocked(hashReader(&h.hash, &h.body, maxRemainderSize))
		httpmsg.Close(&h.body)
	}
	if h.err != nil && h.err != io.EOF {
		return nil, false, h.err
	}
	return &h.hash, h.err == io.EOF, nil
}

func (h *hashedBody) recordEndLocked(err error) {
	if h.err == nil && !h.body.IsClosed() {
		h.err = err
	}
}

func (h *hashedBody) tryLock(timeout time.Duration) bool {
	select {
	case h.lock <- struct{}{}:
		return true
	default:
	}
	select {
	case h.lock <- struct{}{}:
		return true
	case <-time.After(timeout):
		return false
	}
}

func (h *hashedBody) unlock() { <-h.lock }
