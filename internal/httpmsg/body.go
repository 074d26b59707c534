package httpmsg

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// closeTimeout limits the wait for a Close that is concurrent with a Read. It is
// ample for a Close that does not block.
const closeTimeout = 50 * time.Millisecond

// BodyHooks are the callbacks of a [Body]. Each may be nil, and runs at most once.
type BodyHooks struct {
	// OnDone runs when a Read returns an error, io.EOF included, or when Close has
	// closed the source, whichever is first.
	OnDone func()
	// OnClose runs when Close has closed the source.
	OnClose func()
	// Interrupt runs before the source is closed, if a Read is in progress. It is
	// for a source whose Close alone may not end that Read.
	Interrupt func()
}

// A Body wraps a message body. It runs completion callbacks, and has a Close that
// is idempotent and does not block on a concurrent Read. It must not be copied.
type Body struct {
	Source io.ReadCloser
	Hooks  BodyHooks

	reading atomic.Bool
	closed  atomic.Bool
	done    atomic.Bool
}

// WrapResponseBody replaces resp.Body with a [Body] that runs hooks. The response
// must not be an upgrade, whose body is also a writer.
func WrapResponseBody(resp *http.Response, hooks BodyHooks) {
	resp.Body = &Body{Source: resp.Body, Hooks: hooks}
}

// Read reads from the source. After Close it returns [http.ErrBodyReadAfterClose].
func (b *Body) Read(p []byte) (int, error) {
	n, err := b.readSource(p)
	if err != nil {
		b.finish()
	}
	return n, err
}

func (b *Body) readSource(p []byte) (int, error) {
	// Read sets reading and then loads closed, and Close does the reverse. So either
	// Close sees this Read, or this Read does not reach the source.
	b.reading.Store(true)
	defer b.reading.Store(false)
	if b.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.Source.Read(p)
	if err == io.EOF && b.closed.Load() {
		// Closing can make a source report io.EOF before its real end.
		return n, http.ErrBodyReadAfterClose
	}
	return n, err
}

// IsReading reports whether a Read is in progress.
func (b *Body) IsReading() bool { return b.reading.Load() }

// IsClosed reports whether Close has been called.
func (b *Body) IsClosed() bool { return b.closed.Load() }

// Close closes the source. Later calls return nil.
//
// Some sources, such as a server's request body, block in Close until a concurrent
// Read returns. So during a Read, Close waits at most closeTimeout and returns nil.
func (b *Body) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	defer b.finish()
	defer runHook(b.Hooks.OnClose)
	if !b.reading.Load() {
		return b.Source.Close()
	}
	runHook(b.Hooks.Interrupt)
	closeWithTimeout(b.Source)
	return nil
}

func (b *Body) finish() {
	if b.done.CompareAndSwap(false, true) {
		runHook(b.Hooks.OnDone)
	}
}

func runHook(hook func()) {
	if hook != nil {
		hook()
	}
}

func closeWithTimeout(source io.Closer) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = source.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}
