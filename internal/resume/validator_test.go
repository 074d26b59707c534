package resume

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClassifyHeader_Name_DeterminesKind(t *testing.T) {
	t.Parallel()
	for expected, names := range map[validatorKind][]string{
		kindETag:         {"ETag"},
		kindLastModified: {"Last-Modified"},
		kindVersion:      {"X-Amz-Version-Id", "X-Goog-Generation", "X-Ms-Version-Id", "X-Bz-File-Id"},
		kindDigest: {
			"Repr-Digest", "Digest", "Unencoded-Digest", "Docker-Content-Digest", "X-Goog-Hash", "X-Checksum-Sha256",
			"X-Ms-Blob-Content-MD5", "X-Bz-Content-Sha1", "X-Oss-Hash-Crc64ecma", "X-Unlisted-Content-Sha256",
		},
		kindPayloadDigest: {"Content-Digest", "Content-MD5", "X-Amz-Checksum-Crc32c", "X-Ms-Content-Crc64"},
		kindNone: {
			"Date", "Content-Type", "X-Request-Id", "X-Api-Version", "X-App-Version-Id", "X-Goog-Metageneration", "X-Commit-Hash",
			"X-Config-Checksum", "X-Amz-Checksum-Type", "Want-Repr-Digest", "X-Request-Content-MD5", "Hash", "-", "",
		},
	} {
		for _, name := range names {
			assert.Equal(t, expected, classifyHeader(http.CanonicalHeaderKey(name)), name)
			assert.Equal(t, expected != kindNone, hasValidatorHeader(newHeader("Server", "nginx", name, "1")), name)
		}
	}
}

func TestIsPlaceholder_Value_IsRecognized(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]bool{`""`: true, `W/""`: true, "null": true, "None": true, `"0"`: false, `W/"1"`: false, "nullable": false} {
		assert.Equal(t, expected, validator{value: value}.isPlaceholder(), value)
	}
}
