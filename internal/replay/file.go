package replay

import (
	"context"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"

	"github.com/retryhttp/retryhttp/internal/digest"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// maxRecordedWrapperSize is the size up to which a wrapper around a file is recorded
// instead, so that it can be retried even if its Read changes the bytes.
const maxRecordedWrapperSize = 8 << 20

type randomAccessReader interface {
	io.ReadSeeker
	io.ReaderAt
}

// A fileSource replays a file, or any other body with ReadAt, without storing its bytes.
//
// Each byte passes through the body's own Read once, for the first attempt that needs
// it, and into a hash. A later attempt gets those bytes from ReadAt, and only if they
// have the same hash. So neither an edit to the file nor a Read that transforms what
// ReadAt returns can change what is sent.
type fileSource struct {
	body        randomAccessReader
	closer      io.Closer
	startOffset int64
	initialInfo fs.FileInfo // from when the call began; nil if body has no Stat

	mu           sync.Mutex
	stateChanged sync.Cond
	hash         digest.Digest // of all that the body's Read has returned
	err          error         // how the body's Read ended; nil if it has not
	current      *fileReader   // the only attempt's reader that may read; nil if there is none
	fetching     bool          // the body's Read is in progress
	activeReads  int           // calls of Read and ReadAt in progress; they delay the body's Close
	closed       bool
}

// newFileSource returns nil if body cannot be read at an offset, or is a wrapper that
// fits in a recording of recordingLimit bytes.
func newFileSource(body io.ReadCloser, recordingLimit int64) *fileSource {
	reader, ok := httpmsg.UnwrapReader(body).(randomAccessReader)
	if !ok {
		return nil
	}
	var info fs.FileInfo
	size := int64(math.MaxInt64)
	switch reader := reader.(type) {
	case fs.File:
		var err error
		info, err = reader.Stat()
		// A device may be seekable and still return other bytes the second time.
		if err != nil || !info.Mode().IsRegular() {
			return nil
		}
		size = info.Size()
	case interface{ Size() int64 }:
		size = reader.Size()
	}
	startOffset, err := reader.Seek(0, io.SeekCurrent)
	if err != nil || isWrapper(reader) && size-startOffset <= min(recordingLimit, maxRecordedWrapperSize) {
		return nil
	}
	source := &fileSource{body: reader, closer: body, startOffset: startOffset, initialInfo: info}
	source.stateChanged.L = &source.mu
	return source
}

// isWrapper reports whether the Read and ReadAt methods of reader may disagree.
func isWrapper(reader randomAccessReader) bool {
	switch reader.(type) {
	case *os.File, *io.SectionReader:
		return false
	default:
		return true
	}
}

func (f *fileSource) open() (io.ReadCloser, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current = &fileReader{fileSource: f}
	f.stateChanged.Broadcast()
	return f.current, nil
}

func (f *fileSource) isReplayable() bool { return true }
func (f *fileSource) endReplay()         {}

// verify rereads all that was sent, so that a difference is found before any of it is
// sent again. An edit to the unsent part shows only in the modification time.
func (f *fileSource) verify(ctx context.Context) error {
	f.mu.Lock()
	sentSize := f.hash.Len()
	ended := f.err != nil
	f.mu.Unlock()
	if !ended && f.wasModified() {
		return ErrNotReplayable
	}
	verifier := fileReader{fileSource: f, isVerifier: true}
	defer verifier.rereadHash.Release()
	buffer := newChunk(maxChunkSize)
	defer buffer.free()
	for verifier.offset < sentSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := verifier.Read(buffer.data[:min(maxChunkSize, sentSize-verifier.offset)]); err != nil {
			return err
		}
	}
	return nil
}

// wasModified does not count growth, because appending leaves the earlier bytes unchanged.
func (f *fileSource) wasModified() bool {
	file, ok := f.body.(fs.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err != nil || !info.ModTime().Equal(f.initialInfo.ModTime()) && info.Size() <= f.initialInfo.Size()
}

// close closes the body now or, if it is being read, when the last Read returns.
func (f *fileSource) close() {
	f.mu.Lock()
	closesBody := !f.closed && f.activeReads == 0
	f.closed = true
	f.current = nil
	f.stateChanged.Broadcast()
	f.mu.Unlock()
	if closesBody {
		f.closeBody()
	}
}

func (f *fileSource) closeBody() {
	f.mu.Lock()
	f.hash.Release()
	f.mu.Unlock()
	httpmsg.Close(f.closer)
}

// A fileReader is one attempt's position in a fileSource.
type fileReader struct {
	*fileSource
	isVerifier bool // it belongs to verify, and not to an attempt
	offset     int64
	rereadHash digest.Digest // of what ReadAt has returned to this reader
}

func (r *fileReader) Read(p []byte) (int, error) {
	rereadSize, err := r.beginRead()
	if err != nil {
		return 0, err
	}
	defer r.endRead()
	if rereadSize > 0 {
		return r.reread(p[:min(int64(len(p)), rereadSize)])
	}
	return r.fetch(p)
}

// beginRead returns how many bytes after r.offset an earlier attempt has read. If there
// are none, r becomes the one reader that may call the body's Read. Unless beginRead
// returns an error, endRead must follow.
func (r *fileReader) beginRead() (rereadSize int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.fetching && r.current == r && r.offset == r.hash.Len() {
		r.stateChanged.Wait()
	}
	rereadSize = r.hash.Len() - r.offset
	switch {
	case r.closed || r.current != r && !r.isVerifier:
		return 0, errAttemptEnded
	case rereadSize == 0 && r.err != nil:
		return 0, r.err
	case rereadSize == 0:
		r.fetching = true
	}
	r.activeReads++
	return rereadSize, nil
}

func (r *fileReader) endRead() {
	r.mu.Lock()
	r.activeReads--
	closesBody := r.closed && r.activeReads == 0
	r.mu.Unlock()
	if closesBody {
		r.closeBody()
	}
}

// fetch reads bytes that no attempt has read yet.
func (r *fileReader) fetch(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hash.Write(p[:n])
	r.offset += int64(n)
	r.err = err
	r.fetching = false
	r.stateChanged.Broadcast()
	return n, err
}

// reread reads bytes that an earlier attempt has read, and fails if they have changed.
func (r *fileReader) reread(p []byte) (int, error) {
	n, err := r.body.ReadAt(p, r.startOffset+r.offset)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rereadHash.Write(p[:n])
	r.offset += int64(n)
	switch {
	case r.rereadHash.Differs(&r.hash):
		return 0, ErrNotReplayable
	case n == len(p):
		return n, nil
	case err == io.EOF:
		return 0, io.ErrUnexpectedEOF
	default:
		return 0, err
	}
}

// Close ends a Read that is waiting for an earlier attempt's fetch.
func (r *fileReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == r {
		r.current = nil
		r.stateChanged.Broadcast()
	}
	return nil
}
