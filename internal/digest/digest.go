// Package digest keeps a running hash of a stream, so that a second copy of the stream
// can be compared with the first in constant memory.
//
// The technique is a hash chain over fixed-size blocks, with a 64-bit hash and a random
// seed. A CRC is not sufficient: it cannot detect a change to a record that ends in its
// own CRC, as the records of many formats do.
package digest

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"sync"
	"unsafe"
)

// blockSize is the unit of hashing. Fixed blocks make the result independent of how the
// stream was split into writes.
const blockSize = 4096

// chainMultiplier makes the chain depend on the order of the blocks. It is the odd constant
// of Fibonacci hashing, 2^64 divided by the golden ratio.
const chainMultiplier = 0x9e3779b97f4a7c15

var (
	seed      = maphash.MakeSeed()
	statePool = sync.Pool{New: func() any { return new(state) }}
)

// A Digest summarizes the bytes written to it. The zero value is empty and ready to use.
// It must not be copied.
type Digest struct {
	state *state // nil while empty
}

type state struct {
	// tail holds the last complete block in its first half, and the incomplete block in its
	// second. It is the first field because an aligned copy is faster.
	tail [2 * blockSize]byte

	length         int64
	firstBlockHash uint64
	chainHash      uint64 // of all complete blocks
}

// Len returns the number of bytes written.
func (d *Digest) Len() int64 {
	if d.state == nil {
		return 0
	}
	return d.state.length
}

// Write appends p to the stream.
func (d *Digest) Write(p []byte) {
	if len(p) == 0 {
		return
	}
	if d.state == nil {
		d.state, _ = statePool.Get().(*state)
	}
	s := d.state
	for len(p) > 0 {
		pendingCount := s.getPendingCount()
		n := min(len(p), blockSize-pendingCount)
		block := p[:n]
		p = p[n:]
		s.length += int64(n)
		if n < blockSize {
			copy(s.tail[blockSize+pendingCount:], block)
			block = s.tail[blockSize:][:pendingCount+n]
		}
		if len(block) < blockSize {
			return
		}
		s.hashBlock(block)
		if len(p) < blockSize { // otherwise this write completes a later block
			copy(s.tail[:blockSize], block)
		}
	}
}

// getPendingCount returns the length of the incomplete block.
func (s *state) getPendingCount() int { return int(s.length % blockSize) }

// getPendingBytes returns the incomplete block.
func (s *state) getPendingBytes() []byte { return s.tail[blockSize:][:s.getPendingCount()] }

// hashBlock adds block, which ends at s.length, to the chain.
func (s *state) hashBlock(block []byte) {
	// Hashing the block as a string is five times as fast as maphash.Bytes. The string
	// does not outlive this statement.
	blockHash := maphash.Comparable(seed, unsafe.String(&block[0], len(block)))
	// Each operation is invertible, so a difference in either input survives it.
	s.chainHash = bits.RotateLeft64((s.chainHash^blockHash)*chainMultiplier, 32)
	if s.length == blockSize {
		s.firstBlockHash = blockHash
	}
}

// Differs reports whether the streams of d and other are known to differ. The result is
// exact if their lengths are equal. Otherwise only their first 4 KiB are compared, and only
// if both have that many.
func (d *Digest) Differs(other *Digest) bool {
	switch shorterLength := min(d.Len(), other.Len()); {
	case shorterLength == 0:
		return false
	case d.Len() == other.Len():
		return d.state.chainHash != other.state.chainHash || !bytes.Equal(d.state.getPendingBytes(), other.state.getPendingBytes())
	default:
		return shorterLength >= blockSize && d.state.firstBlockHash != other.state.firstBlockHash
	}
}

// Tail returns the last 4 to 8 KiB of the stream, or all of a stream shorter than 8 KiB.
// The result is valid until the next Write or Release.
func (d *Digest) Tail() []byte {
	switch {
	case d.state == nil:
		return nil
	case d.state.length < blockSize:
		return d.state.getPendingBytes()
	default:
		return d.state.tail[:blockSize+d.state.getPendingCount()]
	}
}

// Release empties d, and lets another Digest reuse its memory.
func (d *Digest) Release() {
	if d.state == nil {
		return
	}
	d.state.length = 0
	d.state.chainHash = 0
	statePool.Put(d.state)
	d.state = nil
}
