package resume

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/retryhttp/retryhttp/internal/classify"
)

const (
	// A part resets the retry limits once it has supplied progressSize new bytes, or
	// 1/progressDivisor of those that were missing. A part that breaks earlier is a failed
	// attempt, so a server that breaks every response early gets a bounded number of
	// requests. The size is what a part of 20 KiB has left after the largest overlap.
	progressSize    = 12 << 10
	progressDivisor = 4

	// maxWithheldSize is the number of final bytes that a base is assumed to withhold
	// when its integrity check of a whole body fails.
	maxWithheldSize = 64 << 10
)

var (
	errBodyClosed   = errors.New("retryhttp: read of a closed response body")
	errSurplusBytes = errors.New("retryhttp: the server sent more bytes than it declared")
	errPartEnded    = fmt.Errorf("retryhttp: the response ended before the download did: %w", io.ErrUnexpectedEOF)
)

// download continues a resumableBody whose first part has broken. Its offsets are relative
// to the first byte of that body. Only Read uses its fields, except for lifecycle.
type download struct {
	config    Config
	response  *http.Response // the caller's
	fetcher   Fetcher        // nil until the first break is handled
	lifecycle lifecycle
	request   resumeRequest
	verifier  verifier

	target   byteRange // the caller's body within the whole content
	length   int64     // of the caller's body, or unknown
	isOpaque bool      // the body is not one known range, so only an identical response can continue it

	// reference is the response that further parts must match, and origin is its sender. It
	// is the first response, or the last one that repeated it from offset 0.
	reference *contentMetadata
	origin    int
	// hasPerRangeDigests is set once a range has had another kindPayloadDigest than the reference.
	hasPerRangeDigests bool

	part       part
	partErr    error // how the current part ended, or nil; io.EOF if it completed the download
	firstBreak error // the first partErr since the last delivery, or nil
	finalErr   error // the result of every further Read, or nil
}

// part is the response that is being read.
type part struct {
	response *http.Response // nil for the first part
	start    int64          // negative if the part starts before the caller's range
	end      int64          // or unknown
	offset   int64          // of the next byte to read
	total    int64          // the length of the whole content according to this part, or unknown

	newByteCount int64 // the bytes that no earlier part had supplied
	// progressThreshold is the newByteCount that resets the retry limits, or zero once it has.
	progressThreshold int64
}

func (p *part) read(buffer []byte) (int, error) {
	n, err := p.response.Body.Read(buffer)
	p.offset += int64(n)
	return n, err
}

// newDownload takes over from body, whose source has returned the error cause.
func newDownload(body *resumableBody, cause error) *download {
	target, isRange := body.metadata.getByteRange()
	if !isRange {
		target = newFullRange(body.metadata.length)
	}
	return &download{
		config:    body.config,
		response:  body.response,
		lifecycle: lifecycle{body: body.source},
		request:   resumeRequest{template: body.config.Request},
		verifier:  verifier{delivered: &body.delivered},
		target:    target,
		length:    target.toBodyOffset(target.end),
		isOpaque:  !isRange,
		reference: &body.metadata,
		origin:    body.config.Origin,
		part:      part{end: unknown, newByteCount: body.delivered.Len()},
		partErr:   cause,
	}
}

func (d *download) getDeliveredCount() int64 { return d.verifier.delivered.Len() }

// read is the Read of the caller's body. It fetches as many parts as it takes to deliver a byte.
func (d *download) read(p []byte) (int, error) {
	if d.finalErr != nil {
		return 0, d.finalErr
	}
	if !d.lifecycle.beginRead() {
		return 0, cmp.Or(d.config.Request.Context().Err(), errBodyClosed)
	}
	defer d.endRead()
	for d.finalErr == nil {
		if d.partErr != nil {
			d.finalErr = d.handlePartEnd()
			continue
		}
		n, err := d.readPart(p)
		d.partErr = err
		if n > 0 || err == nil {
			return n, nil
		}
	}
	return 0, d.finalErr
}

func (d *download) endRead() {
	d.lifecycle.endRead(d.finalErr == io.EOF || d.finalErr == nil && d.getDeliveredCount() == d.length)
	if d.finalErr != nil {
		d.lifecycle.abortPart()
		d.lifecycle.stop()
		d.verifier.delivered.Release()
	}
}

// readPart delivers bytes of the current part, which has been verified. It returns io.EOF
// only at the end of the download.
func (d *download) readPart(p []byte) (int, error) {
	offset := d.part.offset
	contentEnd := d.target.toBodyOffset(d.target.total)
	n, err := d.part.read(p)
	if limit := minKnownOffset(d.length, d.part.end); limit != unknown && int64(n) > limit-offset {
		n = int(limit - offset)
		err = io.EOF // the part extends beyond the caller's range
		if limit == d.part.end || limit == contentEnd {
			err = errSurplusBytes
		}
	}
	// Only its end shows that a part with no length is not a longer version. A caller that
	// has Content-Length bytes may never read again, so the last bytes wait for that end.
	if d.part.end == unknown && offset+int64(n) == contentEnd && !d.reference.hasStrongETag() {
		if err == nil {
			_, err = io.ReadFull(d.part.response.Body, make([]byte, 1))
		}
		if err != io.EOF {
			return 0, cmp.Or(err, errSurplusBytes)
		}
	}
	if n > 0 {
		d.verifier.recordDelivery(p[:n])
		d.firstBreak = nil
		d.request.hasRenewed = false
		d.recordNewBytes(int64(n))
	}
	return n, d.translateEOF(err)
}

// translateEOF turns the io.EOF of a part into errPartEnded, unless the download is complete.
func (d *download) translateEOF(err error) error {
	if err != io.EOF {
		return err
	}
	deliveredCount := d.getDeliveredCount()
	isLastOfUnknownLength := d.length == unknown && d.part.end == unknown && d.part.offset == deliveredCount
	if deliveredCount == d.length || isLastOfUnknownLength {
		return io.EOF
	}
	return errPartEnded
}

// recordNewBytes notifies the Fetcher when the current part reaches its progressThreshold.
func (d *download) recordNewBytes(count int64) {
	d.part.newByteCount += count
	if d.part.progressThreshold > 0 && d.part.newByteCount >= d.part.progressThreshold {
		d.part.progressThreshold = 0
		d.fetcher.RecordProgress()
	}
}

// handlePartEnd replaces the part that has ended with d.partErr. It returns nil, or the
// final result of the download, which is io.EOF on success.
func (d *download) handlePartEnd() error {
	cause := d.partErr
	deliveredCount := d.getDeliveredCount()
	if cause == io.EOF || deliveredCount == d.length && isHarmlessAfterLastByte(cause, d.reference) {
		d.copyTrailers()
		return io.EOF
	}
	if d.fetcher == nil {
		d.fetcher = d.config.NewFetcher(d.config.Request, d.config.Origin)
		d.lifecycle.attachFetcher(d.config.Request.Context(), d.fetcher)
	}
	if d.firstBreak == nil {
		d.firstBreak = cause
	}
	hasNothingToFetch := d.length != unknown && deliveredCount >= d.length
	if hasNothingToFetch || cause == errSurplusBytes || classify.IsCorruptGzip(cause) {
		return d.fail(cause, nil)
	}
	if d.mayBeIntegrityError(cause) {
		d.request.rangesDisabled = true
	}
	if partSize := d.part.offset - d.part.start; partSize > 0 {
		d.verifier.shrinkOverlap(partSize)
	}
	// A server may send less of a range than was requested, which is no failure.
	if cause == errPartEnded && d.part.offset == d.part.end && d.part.newByteCount > 0 {
		d.fetcher.RecordProgress()
		cause = nil
	}
	return d.fetchNextPart(cause)
}

// mayBeIntegrityError reports whether cause may be a checksum mismatch that the base detected
// at the end of the body. A range would bypass that check.
func (d *download) mayBeIntegrityError(cause error) bool {
	isNearEnd := d.length == unknown || d.length-d.getDeliveredCount() <= maxWithheldSize
	return isNearEnd && !classify.IsConnectionLoss(cause)
}

// copyTrailers gives the caller's response the trailers of the last part, declared or not,
// unless that part is a range that starts later than the caller's body.
func (d *download) copyTrailers() {
	switch last := d.part.response; {
	case last == nil || d.part.start > 0:
	case d.response.Trailer == nil:
		d.response.Trailer = last.Trailer
	default:
		maps.Copy(d.response.Trailer, last.Trailer)
	}
}

// fail returns the error that ends the download. A failure that Close caused is not reported.
func (d *download) fail(cause, rejection error) error {
	if d.lifecycle.wasClosed() {
		return errBodyClosed
	}
	return d.fetcher.Fail(cause, rejection)
}
