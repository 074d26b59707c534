package resume

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const (
	// minModificationAge is how much older than its response a Last-Modified must be to
	// serve as a validator. The content can change again within the second that the
	// header names (RFC 9110, section 8.8.2.2).
	minModificationAge = time.Second

	// maxClockSkew is how far the server's clock is assumed to lag behind the local one.
	// It applies only to a response with no Date.
	maxClockSkew = time.Minute

	// inlineValidatorCount is the number of validators that need no allocation. The
	// object stores send four, and Artifactory five.
	inlineValidatorCount = 5
)

// contentMetadata is what a response declares about its content. It is a snapshot,
// because the caller may modify the response. Values are parsed only after a break.
// It must not be copied.
type contentMetadata struct {
	statusCode int
	length     int64 // of the body, or unknown

	contentType     string
	contentEncoding string
	contentRange    string
	date            string
	receivedAt      time.Time // set only if date is empty

	offersRanges     bool // Accept-Ranges is "bytes", or the response is itself a range
	forbidsRanges    bool // a range would not be the continuation of this body
	declaresTrailers bool
	isCloseDelimited bool // the body ends when the connection closes, so a break looks like the end

	validators       []validator
	validatorStorage [inlineValidatorCount]validator
}

// getContentLength returns the length of the body of resp, or unknown.
func getContentLength(resp *http.Response) int64 {
	if resp.ContentLength == 0 && len(resp.Header["Content-Length"]) == 0 && resp.Body != http.NoBody {
		return unknown // a mock that left the field unset
	}
	return max(resp.ContentLength, unknown)
}

// readResponse fills a zero contentMetadata from resp, in one pass over its header.
func (m *contentMetadata) readResponse(resp *http.Response) {
	m.statusCode = resp.StatusCode
	m.length = getContentLength(resp)
	m.declaresTrailers = len(resp.Trailer) > 0
	m.offersRanges = resp.StatusCode == http.StatusPartialContent
	// Ranges count encoded bytes, which the reader of a decoded body never sees.
	// Trailers are often a checksum, which a range would not have for the whole content.
	m.forbidsRanges = resp.Uncompressed || m.declaresTrailers
	m.isCloseDelimited = resp.ProtoMajor == 1 && m.length == unknown && len(resp.TransferEncoding) == 0 && !resp.Uncompressed
	m.validators = m.validatorStorage[:0]
	for name, values := range resp.Header {
		if len(values) > 0 {
			m.readHeader(name, values)
		}
	}
	if resp.Uncompressed {
		m.contentRange = ""
	}
	if m.date == "" && m.getValidator("Last-Modified") != "" {
		m.receivedAt = time.Now()
	}
}

func (m *contentMetadata) readHeader(name string, values []string) {
	value := values[0]
	switch name {
	case "Content-Type":
		m.contentType = value
	case "Content-Encoding":
		m.contentEncoding = value
	case "Date":
		m.date = value
	case "Content-Range":
		if len(values) == 1 {
			m.contentRange = value
		}
	case "Accept-Ranges":
		m.offersRanges = m.offersRanges || strings.EqualFold(value, "bytes")
		m.forbidsRanges = m.forbidsRanges || strings.EqualFold(value, "none")
	default:
		if value == "" || classifyHeader(name) == kindNone {
			return
		}
		m.validators = append(m.validators, validator{name: name, value: value})
		// With two different ETags, it is unknown which one If-Range must carry.
		if name == "Etag" && values[len(values)-1] != value {
			m.forbidsRanges = true
		}
	}
}

// getValidator returns the value of the validator with the given canonical name, or "".
func (m *contentMetadata) getValidator(name string) string {
	for _, v := range m.validators {
		if v.name == name {
			return v.value
		}
	}
	return ""
}

// hasValidator reports whether the response has a validator that permits resuming.
func (m *contentMetadata) hasValidator() bool {
	return m.hasOldModificationTime() || m.hasValidatorOfKind(kindETag, kindVersion, kindDigest, kindPayloadDigest)
}

// hasStrongValidator reports whether the response has a validator that changes with every byte.
func (m *contentMetadata) hasStrongValidator() bool {
	return m.hasStrongETag() || m.hasValidatorOfKind(kindVersion, kindDigest, kindPayloadDigest)
}

// hasValidatorOfKind ignores placeholders.
func (m *contentMetadata) hasValidatorOfKind(kinds ...validatorKind) bool {
	return slices.ContainsFunc(m.validators, func(v validator) bool {
		return slices.Contains(kinds, v.getKind()) && !v.isPlaceholder()
	})
}

func (m *contentMetadata) hasStrongETag() bool {
	isWeak := strings.HasPrefix(strings.ToUpper(retryheader.TrimValue(m.getValidator("Etag"))), "W/")
	return m.hasValidatorOfKind(kindETag) && !isWeak
}

// hasOldModificationTime reports whether Last-Modified is old enough to be a validator.
func (m *contentMetadata) hasOldModificationTime() bool {
	modifiedAt, isValid := retryheader.ParseDate(m.getValidator("Last-Modified"))
	servedAt, hasDate := retryheader.ParseDate(m.date)
	if !hasDate {
		servedAt = m.receivedAt.Add(-maxClockSkew)
	}
	return isValid && servedAt.Sub(modifiedAt) >= minModificationAge
}

// getIfRange returns the value for an If-Range header, or "" if no validator qualifies.
//
// RFC 9110 accepts a strong ETag or, if there is no ETag at all, an old Last-Modified.
// A recent Last-Modified also disqualifies the ETag here, because nginx and others
// derive theirs from that time and the size.
func (m *contentMetadata) getIfRange() string {
	lastModified := m.getValidator("Last-Modified")
	_, hasModificationTime := retryheader.ParseDate(lastModified)
	switch {
	case hasModificationTime && !m.hasOldModificationTime():
		return ""
	case m.hasStrongETag():
		return m.getValidator("Etag")
	case hasModificationTime && m.getValidator("Etag") == "":
		return lastModified
	default:
		return ""
	}
}

// permitsRange reports whether a range request can continue this response. IsStatic is
// Config.WithoutValidator.
func (m *contentMetadata) permitsRange(isStatic bool) bool {
	if m.forbidsRanges || !isContentStatus(m.statusCode) {
		return false
	}
	return m.getIfRange() != "" || m.offersRanges && (isStatic || m.hasValidatorOfKind(kindVersion, kindDigest))
}

// getByteRange locates the body within the whole content. It reports false if the body is
// not one run of bytes at a known offset, or if the headers contradict each other.
func (m *contentMetadata) getByteRange() (byteRange, bool) {
	declared, isValid := parseContentRange(m.contentRange)
	if m.statusCode != http.StatusPartialContent {
		// Some servers honor Range and still respond with 200.
		isWhole := m.contentRange == "" || isValid && declared.start == 0 && declared.end == declared.total
		return newFullRange(m.length), isWhole
	}
	// A middleware may compress a range that its handler took from the unencoded content.
	// So only its length shows that an encoded body is the range that it declares.
	hasDeclaredLength := m.length == declared.end-declared.start || m.length == unknown && m.contentEncoding == ""
	return declared, isValid && hasDeclaredLength && !m.isMultipart()
}

func (m *contentMetadata) isMultipart() bool {
	return strings.HasPrefix(strings.ToLower(m.contentType), "multipart/byteranges")
}

// hasSameRange reports whether other has the status and, for a 206, the Content-Range of m.
func (m *contentMetadata) hasSameRange(other *contentMetadata) bool {
	return m.statusCode == other.statusCode && (m.statusCode != http.StatusPartialContent || m.contentRange == other.contentRange)
}

// isContentStatus reports whether a response with statusCode is the content or a range of it.
func isContentStatus(statusCode int) bool {
	return statusCode == http.StatusOK || statusCode == http.StatusPartialContent
}
