package resume

import (
	"net/http"
	"slices"
	"strings"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

// validatorKind classifies the response headers that identify one version of the content.
type validatorKind int8

const (
	kindNone validatorKind = iota // not a validator
	kindETag
	kindLastModified
	kindVersion       // an object store's version identifier
	kindDigest        // a hash of the whole content, the same for every range
	kindPayloadDigest // a hash of the response body, which may differ for each range
)

var (
	// digestSubjects are the words that precede the hash in the name of a content digest.
	digestSubjects = []string{"Content", "Repr", "Unencoded", "Checksum", "Hash", "File", "Object", "Blob"}
	// payloadDigestPrefixes begin the names of the digests that are of kindPayloadDigest.
	payloadDigestPrefixes = []string{"Content-", "X-Amz-Checksum-", "X-Ms-Content-"}
)

// validator is a response header that identifies one version of the content.
type validator struct {
	name  string // in canonical form
	value string
}

func (v validator) getKind() validatorKind { return classifyHeader(v.name) }

// isPlaceholder reports whether the value identifies nothing, as does the version
// "null" of every object in an unversioned S3 bucket.
func (v validator) isPlaceholder() bool {
	switch retryheader.TrimValue(strings.TrimPrefix(strings.ToLower(v.value), "w/")) {
	case "", "null", "none", "undefined":
		return true
	default:
		return false
	}
}

// hasValidatorHeader reports whether header has a field that may be a validator. It runs
// for every successful GET, so it examines only names; see contentMetadata.hasValidator.
func hasValidatorHeader(header http.Header) bool {
	if len(header["Etag"]) > 0 {
		return true
	}
	for name := range header {
		if classifyHeader(name) != kindNone {
			return true
		}
	}
	return false
}

// classifyHeader returns the kind of the header with the given canonical name. The last
// word of the name rules out most headers, with one comparison or two.
func classifyHeader(name string) validatorKind {
	switch getLastWord(name) {
	case "Etag", "Modified", "Id", "Generation":
		return classifyIdentifier(name)
	case "Digest", "Checksum", "Hash", "Md5", "Sha1", "Sha256", "Sha384", "Sha512",
		"Crc32", "Crc32c", "Crc64", "Crc64ecma", "Crc64nvme", "Xxhash3", "Xxhash64", "Xxhash128":
		return classifyDigest(name)
	default:
		return kindNone
	}
}

// classifyIdentifier accepts only listed names, because most headers that mention a version
// (X-App-Version-Id) describe the server and not the content.
func classifyIdentifier(name string) validatorKind {
	switch name {
	case "Etag":
		return kindETag
	case "Last-Modified":
		return kindLastModified
	case "X-Amz-Version-Id", "X-Goog-Generation", "X-Ms-Version-Id", "X-Oss-Version-Id",
		"X-Cos-Version-Id", "X-Obs-Version-Id", "X-Object-Version-Id", "X-Bz-File-Id":
		return kindVersion
	default:
		return kindNone
	}
}

// classifyDigest classifies a name whose last word is a hash. The word before it must say
// that the content was hashed, as in Docker-Content-Digest and X-Checksum-Sha256, and unlike
// in X-Commit-Hash. So the digests of unlisted vendors work too.
func classifyDigest(name string) validatorKind {
	if name == "Digest" || name == "X-Checksum" || name == "X-Goog-Hash" {
		return kindDigest
	}
	// Want-Repr-Digest states a preference, and X-Request-Content-Md5 echoes the request.
	if strings.HasPrefix(name, "Want-") || strings.Contains(name, "Request") {
		return kindNone
	}
	withoutHash, _, hasSubject := strings.CutLast(name, "-")
	if !hasSubject || !slices.Contains(digestSubjects, getLastWord(withoutHash)) {
		return kindNone
	}
	for _, prefix := range payloadDigestPrefixes {
		if strings.HasPrefix(name, prefix) {
			return kindPayloadDigest
		}
	}
	return kindDigest
}

// getLastWord returns the part of a header name after its last hyphen.
func getLastWord(name string) string {
	return name[strings.LastIndexByte(name, '-')+1:]
}
