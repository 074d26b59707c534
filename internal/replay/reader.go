package replay

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// lateReadTimeout is how long a retry waits for a Read by the previous attempt.
const lateReadTimeout = time.Second

// A trailerLink passes the caller's trailer values to one attempt's request.
type trailerLink struct{ from, to http.Header }

// An attemptReader is the request body that one attempt's base sees. The base may read
// and close it at any time, from several goroutines, or never close it.
type attemptReader struct {
	body     httpmsg.Body
	trailers trailerLink

	mu            sync.Mutex
	err           error       // how the body ended before Close: io.EOF or the caller's error
	stopAfterFunc func() bool // unregisters closeOnCancel; may be nil
	sourceToClose source      // nil until the attempt is known to be the last
}

func newAttemptReader(body io.ReadCloser, trailers trailerLink) *attemptReader {
	return &attemptReader{body: httpmsg.Body{Source: body}, trailers: trailers}
}

func (r *attemptReader) Read(p []byte) (int, error) {
	if r.getEndError() == io.EOF {
		return 0, io.EOF
	}
	n, err := r.body.Read(p)
	if err == nil {
		return n, nil
	}
	err = r.recordEnd(err)
	if err == io.EOF {
		r.release()
	}
	return n, err
}

// recordEnd stores the error of a Read, and returns the error for the base.
func (r *attemptReader) recordEnd(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body.IsClosed() || errors.Is(err, errAttemptEnded) {
		return errAttemptEnded
	}
	if err == io.EOF {
		maps.Copy(r.trailers.to, r.trailers.from)
	}
	r.err = err
	return err
}

// Close makes later Reads fail. It may be called more than once.
func (r *attemptReader) Close() error {
	defer r.release()
	return r.body.Close()
}

func (r *attemptReader) getEndError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// getReadError returns the error of the caller's reader, other than io.EOF.
func (r *attemptReader) getReadError() error {
	if err := r.getEndError(); err != io.EOF {
		return err
	}
	return nil
}

// isDone reports whether r has been closed or has ended.
func (r *attemptReader) isDone() bool { return r.body.IsClosed() || r.getEndError() != nil }

// closeOnCancel closes r when ctx ends. Over HTTP/1, a canceled attempt would otherwise
// wait for a blocked Read of its body.
func (r *attemptReader) closeOnCancel(ctx context.Context) {
	if ctx.Done() == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopAfterFunc = context.AfterFunc(ctx, func() { httpmsg.Close(r) })
}

// waitForRead polls until no Read is in progress. It returns an error if that takes
// longer than about lateReadTimeout, or the caller is canceled.
func (r *attemptReader) waitForRead(caller clock.Caller) error {
	for interval := time.Millisecond; r.body.IsReading(); interval *= 2 {
		if interval > min(lateReadTimeout, caller.Remaining()/2) {
			return ErrNotReplayable
		}
		if err := caller.Sleep(interval); err != nil {
			return err
		}
	}
	return nil
}

// closeSourceWhenDone closes source once r is done, which may be now.
func (r *attemptReader) closeSourceWhenDone(source source) {
	r.mu.Lock()
	r.sourceToClose = source
	r.mu.Unlock()
	if r.isDone() {
		r.release()
	}
}

// release frees what r holds while it is being read. It may be called more than once.
func (r *attemptReader) release() {
	r.mu.Lock()
	stopAfterFunc := r.stopAfterFunc
	source := r.sourceToClose
	r.mu.Unlock()
	if stopAfterFunc != nil {
		stopAfterFunc()
	}
	if source != nil {
		source.close()
	}
}
