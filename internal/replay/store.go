package replay

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// The chunks of a body of unknown length grow from minChunkSize, so that a small
	// body holds little memory and a large one soon reaches maxChunkSize, which is the
	// size of the Reads of net/http.
	minChunkSize      = 512
	maxChunkSize      = 32 << 10
	chunkGrowthFactor = 8

	// processMemoryLimit bounds the capped recordings of the whole process.
	processMemoryLimit = 96 << 20
	// exemptSize is the start of each recording that does not count towards
	// processMemoryLimit, so that a small body is always kept.
	exemptSize = 128 << 10
)

var (
	chunkPool        = sync.Pool{New: func() any { return &chunk{data: make([]byte, maxChunkSize)} }}
	processMemoryUse atomic.Int64
)

// A chunk is one node in a store's list of buffers.
type chunk struct {
	data  []byte
	start int64 // the offset of data[0] in the body
	next  *chunk
}

// newChunk takes a chunk of maxChunkSize from the pool, and allocates a smaller one.
func newChunk(size int) *chunk {
	if size < maxChunkSize {
		return &chunk{data: make([]byte, size)}
	}
	pooled, _ := chunkPool.Get().(*chunk)
	return pooled
}

func (c *chunk) getEnd() int64 { return c.start + int64(len(c.data)) }

func (c *chunk) free() {
	c.next = nil
	if len(c.data) == maxChunkSize {
		chunkPool.Put(c)
	}
}

// A store holds the bytes of a recording: the oldest in a file, if any have been
// spilled, and the rest in a list of chunks. The recording's mutex guards it.
type store struct {
	expectedSize int64 // the request's ContentLength; 0 or less if unknown
	size         int64
	spilledSize  int64 // bytes in file, which is also the start of head
	reservedSize int64 // bytes added to processMemoryUse
	head, tail   *chunk
	file         *os.File // nil until the first spill
}

func (s *store) getMemorySize() int64 { return s.size - s.spilledSize }

func (s *store) needsChunk() bool { return s.tail == nil || s.size == s.tail.getEnd() }

// reserveMemory counts the next chunk, if one is needed, towards processMemoryLimit.
// It reports whether the process is within that limit.
func (s *store) reserveMemory() bool {
	if !s.needsChunk() || s.size < exemptSize {
		return true
	}
	s.reservedSize += maxChunkSize
	return processMemoryUse.Add(maxChunkSize) <= processMemoryLimit
}

func (s *store) releaseReservation() {
	if s.reservedSize > 0 {
		processMemoryUse.Add(-s.reservedSize)
		s.reservedSize = 0
	}
}

// getFreeSpace returns space for up to n more bytes. They are stored once size is increased.
func (s *store) getFreeSpace(n int) []byte {
	if s.needsChunk() {
		s.appendChunk()
	}
	free := s.tail.data[s.size-s.tail.start:]
	n = min(n, len(free))
	return free[:n:n]
}

func (s *store) appendChunk() {
	size := max(minChunkSize, s.size*chunkGrowthFactor)
	if s.expectedSize > s.size {
		// The extra byte lets a Read reach io.EOF without another chunk.
		size = min(s.expectedSize-s.size, maxChunkSize) + 1
	}
	added := newChunk(int(min(size, maxChunkSize)))
	added.start = s.size
	if s.tail == nil {
		s.head = added
	} else {
		s.tail.next = added
	}
	s.tail = added
}

// A cursor is a position in a store.
type cursor struct {
	offset int64
	// chunk is the last one read, which saves a search from the head. It is valid only
	// while chunkStart has not been spilled, because a freed chunk is reused.
	chunk      *chunk
	chunkStart int64
}

// readMemory copies from the chunks. The cursor must be between spilledSize and size.
func (s *store) readMemory(p []byte, position *cursor) int {
	current := position.chunk
	if current == nil || position.chunkStart < s.spilledSize {
		current = s.head
	}
	for position.offset >= current.getEnd() {
		current = current.next
	}
	end := min(current.getEnd(), s.size)
	n := copy(p, current.data[position.offset-current.start:end-current.start])
	*position = cursor{offset: position.offset + int64(n), chunk: current, chunkStart: current.start}
	return n
}

// removeHead frees the oldest chunk, which has been written to the file.
func (s *store) removeHead() {
	removed := s.head
	s.head = removed.next
	s.spilledSize = removed.getEnd()
	removed.free()
}

// release frees the chunks and the file. Nothing may be reading into or from the chunks.
func (s *store) release() {
	for s.head != nil {
		removed := s.head
		s.head = removed.next
		removed.free()
	}
	s.tail = nil
	s.releaseReservation()
	if s.file != nil {
		httpmsg.Close(s.file)
		s.file = nil
	}
}
