package replay

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// firstSpillSize is the size at which a recording starts to spill.
	firstSpillSize = 1 << 20
	// spillBatchSize is how much accumulates in memory before each later spill.
	spillBatchSize = 256 << 10
	// maxUnspilledSize is the size in memory at which reading waits for the disk.
	maxUnspilledSize = 2 << 20
)

// A recording replays a body that can be read only once, by storing what is read of it.
// The body is read only when the current attempt needs bytes beyond the recording, and
// for no more than it needs.
//
// Such a Read is called a fetch. It may block for as long as the caller's writer is
// idle, so it runs on a goroutine. An attempt can then end without waiting for it, and
// its bytes go to the next attempt.
//
// The store is used only under mu, except that a fetch fills the end of the last chunk,
// and a spill writes out the first. It is released only when neither is in progress, so
// that one request's bytes never reach another through a reused chunk.
type recording struct {
	body httpmsg.Body

	mu           sync.Mutex
	stateChanged sync.Cond
	limits       Limits
	store        store
	current      *recordingReader // the only reader that may read; nil if there is none
	err          error            // how the body ended; nil if it has not
	fetching     bool
	spilling     bool
	// discarding is set once there can be no replay, whatever limits.Bytes is.
	discarding bool
	// bypassed is set when the store has been dropped, and current reads the body directly.
	bypassed bool
	closed   bool

	bodyClosed chan struct{} // made when the body's Close begins, and closed when it returns
	closeErr   error         // from the body's Close; valid once bodyClosed is closed
}

// newRecording takes ownership of body. contentLength is 0 or less if it is unknown.
func newRecording(body io.ReadCloser, contentLength int64, limits Limits) *recording {
	r := &recording{body: httpmsg.Body{Source: body}, limits: limits, store: store{expectedSize: contentLength}}
	r.stateChanged.L = &r.mu
	return r
}

func (r *recording) open() (io.ReadCloser, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isReplayableLocked() {
		return nil, ErrNotReplayable
	}
	r.current = &recordingReader{recording: r}
	r.stateChanged.Broadcast()
	return r.current, nil
}

func (r *recording) isReplayable() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.isReplayableLocked()
}

func (r *recording) isReplayableLocked() bool {
	return r.isWithinLimitsLocked() && (r.err == nil || r.err == io.EOF)
}

func (r *recording) isWithinLimitsLocked() bool {
	return !r.discarding && r.store.size <= r.limits.Bytes
}

// verify returns the error from closing a body that has ended. Some bodies, such as the
// output of a command, report only then that they are incomplete.
func (r *recording) verify(ctx context.Context) error {
	r.mu.Lock()
	ended := r.err == io.EOF
	r.mu.Unlock()
	if !ended {
		return nil
	}
	bodyClosed := r.closeBody()
	select {
	case <-bodyClosed:
		return r.closeErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *recording) endReplay() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.discarding = true
	r.store.releaseReservation()
}

func (r *recording) close() {
	r.mu.Lock()
	r.closed = true
	r.current = nil
	r.publishChangeLocked()
	r.mu.Unlock()
	r.closeBody()
}

// closeBody closes the caller's body, unless another goroutine has begun to. It returns
// a channel that is closed when closeErr is valid.
func (r *recording) closeBody() <-chan struct{} {
	r.mu.Lock()
	isFirst := r.bodyClosed == nil
	if isFirst {
		r.bodyClosed = make(chan struct{})
	}
	r.mu.Unlock()
	if isFirst {
		defer close(r.bodyClosed)
		r.closeErr = r.body.Close()
	}
	return r.bodyClosed
}

// publishChangeLocked wakes any waiting reader, and releases the store if it is unused.
func (r *recording) publishChangeLocked() {
	if (r.closed || r.bypassed) && !r.fetching && !r.spilling {
		r.store.release()
	}
	r.stateChanged.Broadcast()
}

// fetch reads the body once into freeSpace, which is the end of the store's last chunk.
func (r *recording) fetch(freeSpace []byte) {
	n, err := r.body.Read(freeSpace)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store.size += int64(n)
	r.err = err
	r.fetching = false
	if r.shouldSpillLocked() {
		r.spilling = true
		go r.spill()
	}
	r.publishChangeLocked()
}

func (r *recording) shouldSpillLocked() bool {
	threshold := int64(firstSpillSize)
	if r.store.file != nil {
		threshold = spillBatchSize
	}
	return r.limits.Spill && !r.spilling && r.store.getMemorySize() > threshold
}

// spill moves the full chunks to the file while the upload continues. If the disk fails,
// they stay in memory for the current attempt, and there is no replay.
func (r *recording) spill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.store.head != r.store.tail && r.isReplayableLocked() && !r.closed {
		file := r.store.file
		data := r.store.head.data
		r.mu.Unlock()
		file, err := appendToSpillFile(file, r.limits.Dir, data)
		r.mu.Lock()
		r.store.file = file
		if err != nil {
			r.discarding = true
			break
		}
		r.store.removeHead()
	}
	r.spilling = false
	r.publishChangeLocked()
}

// appendToSpillFile creates file in directory if it is nil, writes data, and returns the file.
func appendToSpillFile(file *os.File, directory string, data []byte) (*os.File, error) {
	var err error
	if file == nil {
		file, err = createSpillFile(directory)
	}
	if err == nil {
		_, err = file.Write(data)
	}
	return file, err
}

// A recordingReader is one attempt's position in a recording.
type recordingReader struct {
	*recording
	position cursor
}

func (r *recordingReader) Read(p []byte) (int, error) {
	n, bypassed, err := r.readThroughStore(p)
	if bypassed {
		return r.body.Read(p)
	}
	return n, err
}

// readThroughStore reads from the store, after a fetch if the position is at its end.
// It reports bypassed if the recording has exceeded its limits and been read to its end.
func (r *recordingReader) readThroughStore(p []byte) (n int, bypassed bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasFetched := false
	for {
		switch {
		case r.current != r:
			return 0, false, errAttemptEnded
		case r.position.offset < r.store.spilledSize:
			n, err = r.readFileLocked(p)
			return n, false, err
		case r.position.offset < r.store.size:
			return r.store.readMemory(p, &r.position), false, nil
		case r.err != nil:
			return 0, false, r.err
		case r.fetching, r.spilling && r.store.getMemorySize() > maxUnspilledSize:
			r.stateChanged.Wait()
		case !r.isWithinLimitsLocked():
			r.bypassed = true
			r.publishChangeLocked()
			return 0, true, nil
		case hasFetched || len(p) == 0:
			return 0, false, nil
		default:
			r.startFetchLocked(len(p))
			hasFetched = true
		}
	}
}

// startFetchLocked starts a fetch of up to n bytes, or sets discarding if the process
// has no memory left for it.
func (r *recording) startFetchLocked(n int) {
	if r.limits.Capped {
		reserved := r.store.reserveMemory()
		if !reserved {
			r.discarding = true
			return
		}
	}
	r.fetching = true
	go r.fetch(r.store.getFreeSpace(n))
}

// readFileLocked unlocks mu while it reads. If the file is closed meanwhile, it fails.
func (r *recordingReader) readFileLocked(p []byte) (int, error) {
	file := r.store.file
	p = p[:min(int64(len(p)), r.store.spilledSize-r.position.offset)]
	r.mu.Unlock()
	n, err := file.ReadAt(p, r.position.offset)
	r.mu.Lock()
	r.position.offset += int64(n)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// Close ends a Read that is in progress. It also closes the caller's body in two cases:
// the store is bypassed, so nothing else can end the Read and there is no replay; or the
// body has ended, and net/http must get the error from its Close.
func (r *recordingReader) Close() error {
	r.mu.Lock()
	closesBody := r.bypassed && (r.current == r || r.closed) || r.err == io.EOF
	if r.current == r {
		r.current = nil
		r.stateChanged.Broadcast()
	}
	r.mu.Unlock()
	if !closesBody {
		return nil
	}
	<-r.closeBody()
	return r.closeErr
}
