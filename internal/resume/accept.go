package resume

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// These errors are reasons for rejecting a response. selectFallback decides what follows.
var (
	errValidatorChanged   = errors.New("the download changed on the server")
	errValidatorMissing   = errors.New("the response lacks a validator of the first response")
	errWrongRange         = errors.New("the response does not contain the rest of the download")
	errOtherFormat        = errors.New("the response has another Content-Type or Content-Encoding")
	errUndetectableEnd    = errors.New("the response has no length and no chunking, so its end cannot be verified")
	errFullResponseNeeded = errors.New("only a full response can show that the content is the same")
)

// acceptResponse checks the headers of resp, which origin sent. If they can continue the
// download, resp becomes the current part. Otherwise the result is the reason for rejecting it.
func (d *download) acceptResponse(resp *http.Response, origin int) error {
	candidate := new(contentMetadata)
	candidate.readResponse(resp)
	isSameRange := d.reference.hasSameRange(candidate)
	isSameOrigin := origin == d.origin

	areBothContent := isContentStatus(candidate.statusCode) && isContentStatus(d.reference.statusCode)
	if candidate.statusCode != d.reference.statusCode && (d.isOpaque || !areBothContent) {
		return fmt.Errorf("status %d", candidate.statusCode)
	}
	if !isSameOrigin && !isSameRange {
		return errFullResponseNeeded
	}
	if err := d.checkValidators(candidate, isSameOrigin); err != nil {
		return err
	}
	next, err := d.locatePart(candidate)
	if err != nil {
		return err
	}
	if err := d.checkFormat(candidate, next); err != nil {
		return err
	}

	if next.start <= 0 {
		d.verifier.startPrefixComparison()
	}
	if isSameRange {
		// Later ranges continue this response, whose Last-Modified may be old enough by now.
		d.reference = candidate
		d.origin = origin
		d.request.rangesDisabled = d.request.rangesDisabled && isSameOrigin
	}
	d.request.needsFullResponse = false
	next.response = resp
	d.part = next
	return nil
}

// checkValidators requires candidate to repeat every validator of the reference.
func (d *download) checkValidators(candidate *contentMetadata, isSameOrigin bool) error {
	// Mirrors generate their own ETags and times, so other evidence may replace those.
	if !isSameOrigin && (d.config.WithoutValidator || hasCommonDigest(d.reference, candidate)) {
		return nil
	}
	isOtherRange := !d.reference.hasSameRange(candidate)
	var rejection error
	for _, expected := range d.reference.validators {
		kind := expected.getKind()
		actual := candidate.getValidator(expected.name)
		switch {
		case actual == expected.value, kind == kindLastModified && d.ignoresLastModified():
		case actual == "":
			if !isOtherRange || !d.mayRangeOmit(kind) {
				rejection = errValidatorMissing
			}
		case kind == kindPayloadDigest && isOtherRange && d.request.isRanged:
			// Either the content changed or each range has its own digest. One full response tells which.
			if !d.hasPerRangeDigests {
				rejection = errFullResponseNeeded
			}
		default:
			return fmt.Errorf("%w: its %s header differs", errValidatorChanged, expected.name)
		}
	}
	d.hasPerRangeDigests = d.hasPerRangeDigests || errors.Is(rejection, errFullResponseNeeded)
	return rejection
}

// ignoresLastModified reports whether Last-Modified may be just the time of the response,
// and better evidence exists.
func (d *download) ignoresLastModified() bool {
	return !d.reference.hasOldModificationTime() && (d.reference.hasStrongValidator() || d.config.WithoutValidator)
}

// mayRangeOmit reports whether the response to a range request may lack a validator of the
// given kind. RFC 9110, section 15.3.7, requires only the ETag, and S3 omits its checksums.
func (d *download) mayRangeOmit(kind validatorKind) bool {
	switch kind {
	case kindLastModified, kindPayloadDigest:
		return d.request.isRanged
	case kindDigest:
		return d.request.isRanged && d.reference.getIfRange() != "" // otherwise the digest is the only evidence
	default:
		return false
	}
}

// hasCommonDigest reports whether a and b have a digest in common, and none that differs.
func hasCommonDigest(a, b *contentMetadata) bool {
	hasMatch := false
	for _, v := range a.validators {
		other := b.getValidator(v.name)
		if other == "" || v.isPlaceholder() || !slices.Contains([]validatorKind{kindDigest, kindPayloadDigest}, v.getKind()) {
			continue
		}
		if other != v.value {
			return false
		}
		hasMatch = true
	}
	return hasMatch
}

// locatePart returns the part that candidate describes, if it belongs to content of the same
// length, includes the overlap, and goes further than what has been verified.
func (d *download) locatePart(candidate *contentMetadata) (part, error) {
	located, isValid := candidate.getByteRange()
	if d.isOpaque {
		located = newFullRange(candidate.length)
		isValid = candidate.contentRange == d.reference.contentRange
	}
	next := part{
		start:             located.start - d.target.start,
		offset:            located.start - d.target.start,
		end:               d.target.toBodyOffset(located.end),
		total:             located.total,
		progressThreshold: progressSize,
	}
	if d.length != unknown {
		next.progressThreshold = min(progressSize, (d.length-d.getDeliveredCount())/progressDivisor+1)
	}
	contentEnd := d.target.toBodyOffset(located.total)
	hasOtherTotal := located.total != unknown &&
		(d.target.total != unknown && located.total != d.target.total || contentEnd < d.getDeliveredCount())
	startsTooLate := next.start > 0 && (!d.request.isRanged || next.start > d.verifier.getResumeOffset())
	endsTooEarly := next.end != unknown && next.end <= d.verifier.getVerifiedOffset() && next.end != contentEnd
	// A 200 with no length may be the caller's range with the wrong status.
	hasUncertainStart := next.start < 0 && next.end == unknown
	if !isValid || hasOtherTotal || startsTooLate || endsTooEarly || hasUncertainStart {
		return part{}, errWrongRange
	}
	// A base that decodes bodies removes their lengths. It can decode a range from offset 0, but
	// the Content-Range counts encoded bytes.
	if d.request.isRanged && d.length == unknown && next.start == 0 && next.end != unknown && candidate.length == unknown {
		return part{}, errFullResponseNeeded
	}
	return next, nil
}

// checkFormat requires candidate, located at next, to be typed, encoded and framed as the reference is.
func (d *download) checkFormat(candidate *contentMetadata, next part) error {
	reference := d.reference
	// The boundary of a multipart body must not change. For other bodies the type is
	// compared only if nothing else would tell the content from an error page.
	lacksEvidence := !reference.hasValidator() && d.getDeliveredCount() < minComparedSize
	comparesType := reference.isMultipart() || lacksEvidence && reference.contentType != ""
	// A 206 may omit Content-Encoding. An equal total length then shows that it is the same.
	omitsEncoding := candidate.statusCode == http.StatusPartialContent && candidate.contentEncoding == "" &&
		next.start > 0 && next.total != unknown && d.target.total != unknown
	switch {
	case comparesType && candidate.contentType != reference.contentType,
		candidate.contentEncoding != reference.contentEncoding && !omitsEncoding:
		return errOtherFormat
	case d.length == unknown && next.end == unknown && candidate.isCloseDelimited && !reference.isCloseDelimited:
		return errUndetectableEnd
	default:
		return nil
	}
}
