package resume

import (
	"bytes"

	"github.com/retryhttp/retryhttp/internal/digest"
)

// minOverlapSize is the size below which shrinkOverlap does not go. Bytes that a base
// decrypts at the wrong offset cannot match this many by chance.
const minOverlapSize = 64

// verifier compares bytes that are fetched again with those that were delivered. Offsets
// are relative to the first delivered byte.
//
// Every part is compared with the last delivered bytes, the overlap, before it may deliver
// any. A part that starts at offset 0 also starts a comparison of the whole prefix by
// hash. If that part breaks, ranges continue the comparison.
type verifier struct {
	delivered *digest.Digest

	// prefix hashes the bytes fetched again from offset 0. It is nil unless that
	// comparison has been started since the last delivery.
	prefix *digest.Digest
	// maxPrefixLength is the furthest that any such comparison has reached since the
	// last delivery.
	maxPrefixLength int64

	// overlapLimit caps the overlap, which is otherwise all of delivered.Tail. Zero means no cap.
	overlapLimit int64
}

// recordDelivery adds data, which must not be empty, to the delivered bytes.
func (v *verifier) recordDelivery(data []byte) {
	v.delivered.Write(data)
	v.prefix = nil
	v.maxPrefixLength = 0
}

// startPrefixComparison makes the comparison restart at offset 0.
func (v *verifier) startPrefixComparison() {
	v.prefix = new(digest.Digest)
}

// shrinkOverlap limits the overlap to half of partSize, the byte count of the previous
// part. Otherwise a server that breaks every response early would never pass the overlap.
func (v *verifier) shrinkOverlap(partSize int64) {
	v.overlapLimit = max(partSize/2, minOverlapSize)
}

// getVerifiedOffset returns the offset that a part must pass to be of any use.
func (v *verifier) getVerifiedOffset() int64 {
	if v.prefix != nil {
		return v.prefix.Len()
	}
	return v.delivered.Len()
}

// getResumeOffset returns the last offset at which the next part may start.
func (v *verifier) getResumeOffset() int64 {
	overlapSize := int64(len(v.delivered.Tail()))
	if v.overlapLimit > 0 {
		overlapSize = min(overlapSize, v.overlapLimit)
	}
	return min(v.delivered.Len()-overlapSize, v.getVerifiedOffset())
}

// compareBytes checks data, which a part holds at offset, against the delivered bytes.
// Calls for one part must be contiguous, start at or before getResumeOffset, and end at
// or before the delivered length. Bytes at a negative offset are ignored.
//
// NewCount is the number of bytes by which the prefix comparison got further than before.
func (v *verifier) compareBytes(offset int64, data []byte) (newCount int64, isEqual bool) {
	tail := v.delivered.Tail()
	tailOffset := v.delivered.Len() - int64(len(tail))
	overlap := skipBytes(data, tailOffset-offset)
	if !bytes.HasPrefix(skipBytes(tail, offset-tailOffset), overlap) {
		return 0, false
	}
	if v.prefix == nil {
		return 0, true
	}
	v.prefix.Write(skipBytes(data, v.prefix.Len()-offset))
	newCount = max(v.prefix.Len()-v.maxPrefixLength, 0)
	v.maxPrefixLength += newCount
	return newCount, !v.prefix.Differs(v.delivered)
}

// skipBytes returns data without its first count bytes. Count is clamped to the length of data.
func skipBytes(data []byte, count int64) []byte {
	return data[min(max(count, 0), int64(len(data))):]
}
