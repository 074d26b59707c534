package resume

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// lifecycle owns the resources of a download: the body and the context of the current part,
// and the Fetcher. It is the only state that Read shares with Close and with the cancellation
// of the request's context. Either can happen during a Read, and then that Read ends the Fetcher.
type lifecycle struct {
	mu sync.Mutex // protects every field

	body       io.ReadCloser      // of the current part; never nil
	cancelPart context.CancelFunc // nil for the first part

	fetcher          Fetcher     // nil before attachFetcher, and after its End
	stopContextWatch func() bool // set with fetcher

	isReading  bool
	isComplete bool // every byte had been delivered when the last Read returned
	isClosed   bool
	isStopped  bool // no further Read may start
}

// attachFetcher makes l responsible for ending fetcher. It does so when ctx ends too,
// because a caller that cancels may never call Close.
func (l *lifecycle) attachFetcher(ctx context.Context, fetcher Fetcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fetcher = fetcher
	l.stopContextWatch = context.AfterFunc(ctx, l.stop)
}

// beginRead reports whether a Read may proceed. If so, endRead must follow.
func (l *lifecycle) beginRead() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isReading = !l.isStopped
	return l.isReading
}

// endRead ends the Fetcher if stop was called during the Read.
func (l *lifecycle) endRead(isComplete bool) {
	l.mu.Lock()
	l.isReading = false
	l.isComplete = isComplete
	isStopped := l.isStopped
	l.mu.Unlock()
	if isStopped {
		l.stop()
	}
}

// stop prevents further reads, and ends the Fetcher unless a Read is using it.
func (l *lifecycle) stop() {
	l.mu.Lock()
	l.isStopped = true
	if l.isReading || l.fetcher == nil {
		l.mu.Unlock()
		return
	}
	fetcher := l.fetcher
	isComplete := l.isComplete
	l.fetcher = nil
	l.stopContextWatch()
	l.mu.Unlock()
	fetcher.End(isComplete)
}

// beginPart closes the current part, and returns the context of the next one.
func (l *lifecycle) beginPart(parent context.Context) context.Context {
	l.abortPart()
	ctx, cancel := context.WithCancel(parent)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancelPart = cancel
	if l.isClosed {
		cancel()
	}
	return ctx
}

// attachBody makes l responsible for closing body. It reports false, and takes no
// responsibility, if the download is closed.
func (l *lifecycle) attachBody(body io.ReadCloser) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.isClosed {
		l.body = body
	}
	return !l.isClosed
}

// abortPart closes the current part, which interrupts a Read or a Fetch of it.
func (l *lifecycle) abortPart() {
	httpmsg.Close(l.detachPart())
}

// detachPart cancels the context of the current part, and returns its body to be closed.
func (l *lifecycle) detachPart() io.ReadCloser {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancelPart != nil {
		l.cancelPart()
	}
	body := l.body
	l.body = http.NoBody
	return body
}

// wasClosed reports whether close has been called.
func (l *lifecycle) wasClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.isClosed
}

// close releases every resource, and returns the error from closing the current part.
func (l *lifecycle) close() error {
	l.mu.Lock()
	l.isClosed = true
	l.mu.Unlock()
	l.stop()
	return l.detachPart().Close()
}
