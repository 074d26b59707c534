package resume

import (
	"strconv"
	"strings"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

// unknown is an offset or a length that the server has not declared.
const unknown = -1

// offsetBitSize bounds parsed offsets, so that the sum of two cannot overflow an int64.
const offsetBitSize = 62

// byteRange locates a response body within the whole content.
type byteRange struct {
	start int64
	end   int64 // exclusive, or unknown
	total int64 // the length of the whole content, or unknown
}

// newFullRange returns the range of a body that is the whole content. Length may be unknown.
func newFullRange(length int64) byteRange {
	return byteRange{end: length, total: length}
}

// toBodyOffset converts an end offset in the whole content to one relative to r.start.
// The result is never negative, except that unknown stays unknown.
func (r byteRange) toBodyOffset(contentOffset int64) int64 {
	if contentOffset == unknown {
		return unknown
	}
	return max(contentOffset-r.start, 0)
}

// formatRemainder returns the Range header that requests r without its first skipCount bytes.
func (r byteRange) formatRemainder(skipCount int64) string {
	header := "bytes=" + strconv.FormatInt(r.start+skipCount, 10) + "-"
	if r.end == unknown || r.end == r.total {
		return header
	}
	return header + strconv.FormatInt(r.end-1, 10)
}

// parseContentRange parses a Content-Range header of the form "bytes 0-9/100" or "bytes 0-9/*".
func parseContentRange(value string) (byteRange, bool) {
	const unit = "bytes"
	value = strings.TrimSpace(value)
	if len(value) < len(unit) || !strings.EqualFold(value[:len(unit)], unit) {
		return byteRange{}, false
	}
	// Some servers write "bytes=0-9/100" or "bytes: 0-9/100".
	positions, totalText, _ := strings.Cut(strings.TrimLeft(value[len(unit):], " \t=:"), "/")
	firstText, lastText, _ := strings.Cut(positions, "-")
	first := parseOffset(firstText)
	last := parseOffset(lastText)
	total := parseOffset(totalText)
	isWithinTotal := last < total || retryheader.TrimValue(totalText) == "*"
	if first == unknown || last < first || !isWithinTotal {
		return byteRange{}, false
	}
	return byteRange{start: first, end: last + 1, total: total}, true
}

// parseOffset returns unknown if text is not an unsigned decimal number.
func parseOffset(text string) int64 {
	offset, err := strconv.ParseUint(retryheader.TrimValue(text), 10, offsetBitSize)
	if err != nil {
		return unknown
	}
	return int64(offset)
}

// minKnownOffset returns the smaller of a and b, ignoring one that is unknown.
func minKnownOffset(a, b int64) int64 {
	if a == unknown || b == unknown {
		return max(a, b)
	}
	return min(a, b)
}
