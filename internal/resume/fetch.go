package resume

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp/internal/classify"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

const (
	// minComparedSize is the fewest bytes whose comparison is evidence, since fewer could match
	// by chance. A range needs that evidence, because a base may decrypt a 200 and not a 206.
	minComparedSize = 4

	// verifyBufferSize is the size of io.Copy's buffer.
	verifyBufferSize = 32 << 10

	// A body with no length may be a live stream, which takes as long to read again as it
	// took the first time. So each verifyStepSize bytes must arrive within verifyStepTimeout.
	verifyStepSize    = 1 << 20
	verifyStepTimeout = 1500 * time.Millisecond
)

var (
	errBytesDiffer   = errors.New("the download changed on the server: the bytes differ from those delivered")
	errVerifyTimeout = errors.New("a body with no length was too slow to fetch again, and may be a live stream")
)

// fetchNextPart sends requests until a response is accepted and no byte of it differs. It
// then returns nil, even if that part has already ended and set d.partErr. Otherwise it
// returns the error that ends the download. Cause is passed to the first Fetch.
func (d *download) fetchNextPart(cause error) error {
	for !d.lifecycle.wasClosed() {
		ctx := d.lifecycle.beginPart(d.config.Request.Context())
		resp, origin := d.fetcher.Fetch(d.buildRequest(ctx), cause)
		if resp == nil {
			return d.fail(d.firstBreak, nil)
		}
		if !d.lifecycle.attachBody(resp.Body) {
			httpmsg.DiscardResponse(resp)
			break
		}
		rejection := d.acceptResponse(resp, origin)
		if rejection == nil {
			rejection = d.verifyPart()
		}
		if rejection == nil {
			return nil
		}
		if !d.selectFallback(resp, rejection) {
			return d.fail(d.firstBreak, rejection)
		}
		cause = nil // a fallback is not a retry
	}
	return errBodyClosed
}

// buildRequest returns a range request if one can continue the body, and otherwise a full request.
func (d *download) buildRequest(ctx context.Context) *http.Request {
	if d.isOpaque || d.request.rangesDisabled || d.request.needsFullResponse ||
		d.getDeliveredCount() < minComparedSize || !d.reference.permitsRange(d.config.WithoutValidator) {
		return d.request.buildFull(ctx)
	}
	return d.request.buildRanged(ctx, d.target.formatRemainder(d.verifier.getResumeOffset()), d.reference.getIfRange())
}

// selectFallback changes d.request after the rejection of resp, and reports false if no other
// request could succeed. Each fallback is taken a bounded number of times for one break.
func (d *download) selectFallback(resp *http.Response, rejection error) bool {
	statusCode := resp.StatusCode
	if statusCode/100 == 3 {
		return d.request.followRedirect(resp.Header.Get("Location"), d.fetcher)
	}
	mayHaveExpired := statusCode/100 == 4 && statusCode != http.StatusRequestedRangeNotSatisfiable
	if mayHaveExpired {
		hasStarted := d.request.startRenewal(d.config.Request, d.fetcher)
		if hasStarted {
			return true
		}
	}
	isGone := statusCode == http.StatusNotFound || statusCode == http.StatusGone
	if !d.request.isRanged || isGone || errors.Is(rejection, errValidatorChanged) || errors.Is(rejection, errVerifyTimeout) {
		return false
	}
	if errors.Is(rejection, errFullResponseNeeded) {
		d.request.needsFullResponse = true
	} else {
		d.request.rangesDisabled = true
	}
	return true
}

// verifyPart reads the current part up to the first undelivered byte, and compares what it
// reads. It returns the reason for rejecting the part, or nil after setting d.partErr.
func (d *download) verifyPart() error {
	// Canceling its context interrupts a Read of a body from net/http, but not of a mock.
	stopContextWatch := context.AfterFunc(d.config.Request.Context(), d.lifecycle.abortPart)
	defer stopContextWatch()

	deliveredCount := d.getDeliveredCount()
	buffer := make([]byte, min(deliveredCount-d.part.offset, verifyBufferSize))
	d.partErr = nil
	for d.part.offset < deliveredCount && d.partErr == nil {
		rejection := d.verifyStep(buffer, min(d.part.offset+verifyStepSize, deliveredCount))
		if rejection != nil {
			return rejection
		}
	}
	// A base that decrypts or decompresses bodies may fail on a range, and not on a full response.
	hasOtherError := d.partErr != nil && d.partErr != io.EOF && !classify.IsConnectionLoss(d.partErr)
	if hasOtherError && d.request.isRanged && d.part.newByteCount == 0 {
		return d.partErr
	}
	if d.length == unknown && d.part.offset == deliveredCount {
		d.target.total = d.part.total
		d.length = d.target.toBodyOffset(d.part.total)
	}
	d.partErr = d.translateEOF(d.partErr)
	return nil
}

// verifyStep calls verifyUntil, with a timeout if the part may be a live stream.
func (d *download) verifyStep(buffer []byte, endOffset int64) error {
	if d.length != unknown || d.part.end != unknown {
		return d.verifyUntil(buffer, endOffset)
	}
	timer := time.AfterFunc(verifyStepTimeout, d.lifecycle.abortPart)
	rejection := d.verifyUntil(buffer, endOffset)
	hasTimedOut := !timer.Stop()
	if hasTimedOut {
		return errVerifyTimeout
	}
	return rejection
}

// verifyUntil compares the current part until it reaches endOffset or ends with d.partErr.
func (d *download) verifyUntil(buffer []byte, endOffset int64) error {
	for d.part.offset < endOffset && d.partErr == nil {
		offset := d.part.offset
		n, err := d.part.read(buffer[:min(int64(len(buffer)), endOffset-offset)])
		d.partErr = err
		newCount, isEqual := d.verifier.compareBytes(offset, buffer[:n])
		if !isEqual {
			return errBytesDiffer
		}
		// A part that starts at offset 0 repeats earlier work, but a range that continues it does not.
		if d.part.start > 0 {
			d.recordNewBytes(newCount)
		}
	}
	return nil
}
