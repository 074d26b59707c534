package resume

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestContentMetadata_Header_DeterminesHowToResume(t *testing.T) {
	t.Parallel()
	now := time.Now().UTC().Format(http.TimeFormat)
	for name, test := range map[string]struct {
		header             []string
		hasValidator       bool
		ifRange            string
		permitsRange       bool
		permitsStaticRange bool
	}{
		"none":                          {nil, false, "", false, false},
		"ranges offered":                {[]string{"Accept-Ranges", "bytes"}, false, "", false, true},
		"strong ETag":                   {[]string{"ETag", `"1"`}, true, `"1"`, true, true},
		"weak ETag":                     {[]string{"ETag", `w/"1"`, "Last-Modified", oldDate, "Date", laterDate}, true, "", false, false},
		"ETag of this second":           {[]string{"ETag", `"1"`, "Last-Modified", oldDate, "Date", oldDate}, true, "", false, false},
		"old ETag with no Date":         {[]string{"ETag", `"1"`, "Last-Modified", oldDate}, true, `"1"`, true, true},
		"two ETags":                     {[]string{"ETag", `"1"`, "ETag", `"2"`}, true, `"1"`, false, false},
		"ranges refused":                {[]string{"ETag", `"1"`, "Accept-Ranges", "none"}, true, `"1"`, false, false},
		"modified a second ago":         {[]string{"Last-Modified", oldDate, "Date", laterDate}, true, oldDate, true, true},
		"modified in this second":       {[]string{"Last-Modified", oldDate, "Date", oldDate}, false, "", false, false},
		"modified in the future":        {[]string{"Last-Modified", laterDate, "Date", oldDate}, false, "", false, false},
		"modified long ago, no Date":    {[]string{"Last-Modified", oldDate}, true, oldDate, true, true},
		"modified now, no Date":         {[]string{"Last-Modified", now}, false, "", false, false},
		"modified long ago, empty Date": {[]string{"Last-Modified", oldDate, "Date", ""}, true, oldDate, true, true},
		"invalid Date":                  {[]string{"Last-Modified", oldDate, "Date", "today"}, false, "", false, false},
		"version":                       {[]string{"X-Amz-Version-Id", "1", "Accept-Ranges", "bytes"}, true, "", true, true},
		"null version":                  {[]string{"X-Amz-Version-Id", "null"}, false, "", false, false},
		"digest, ranges not offered":    {[]string{"Repr-Digest", "1"}, true, "", false, false},
		"payload digest":                {[]string{"Content-MD5", "1", "Accept-Ranges", "bytes"}, true, "", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			metadata := newMetadata(200, 10, test.header...)
			assert.Equal(t, test.hasValidator, metadata.hasValidator(), "hasValidator")
			assert.Equal(t, test.ifRange, metadata.getIfRange())
			assert.Equal(t, test.permitsRange, metadata.permitsRange(false), "permitsRange")
			assert.Equal(t, test.permitsStaticRange, metadata.permitsRange(true), "permitsRange for static content")
		})
	}
}

func TestPermitsRange_BodyIsNotTheRawContent_IsFalse(t *testing.T) {
	t.Parallel()
	for name, resp := range map[string]*http.Response{
		"decompressed": {StatusCode: 200, Uncompressed: true},
		"trailers":     {StatusCode: 200, Trailer: http.Header{"X-Sum": nil}},
		"status 203":   {StatusCode: 203},
	} {
		resp.Header = newHeader("ETag", `"1"`, "Accept-Ranges", "bytes")
		var metadata contentMetadata
		metadata.readResponse(resp)
		assert.False(t, metadata.permitsRange(true), name)
	}
}

func TestReadResponse_MoreValidatorsThanInlineStorage_KeepsAll(t *testing.T) {
	t.Parallel()
	var header []string
	for index := range 2 * inlineValidatorCount {
		header = append(header, fmt.Sprintf("X-Vendor%d-Content-Md5", index), strconv.Itoa(index))
	}
	metadata := newMetadata(200, 10, header...)
	for pair := range slices.Chunk(header, 2) {
		assert.Equal(t, pair[1], metadata.getValidator(pair[0]))
	}
}

func TestGetByteRange_Response_IsLocatedOrRejected(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		metadata *contentMetadata
		expected byteRange // zero if the body cannot be located
	}{
		"200":                     {newMetadata(200, 10), byteRange{0, 10, 10}},
		"200 with no length":      {newMetadata(200, unknown), byteRange{0, unknown, unknown}},
		"200 with the full range": {newMetadata(200, 10, "Content-Range", "bytes 0-9/10"), byteRange{0, 10, 10}},
		"200 with a part":         {metadata: newMetadata(200, 6, "Content-Range", "bytes 4-9/10")},
		"206":                     {newMetadata(206, 6, "Content-Range", "bytes 4-9/10"), byteRange{4, 10, 10}},
		"206 with no length":      {newMetadata(206, unknown, "Content-Range", "bytes 4-9/10"), byteRange{4, 10, 10}},
		"206 of another length":   {metadata: newMetadata(206, 5, "Content-Range", "bytes 4-9/10")},
		"206 compressed":          {metadata: newMetadata(206, unknown, "Content-Range", "bytes 4-9/10", "Content-Encoding", "gzip")},
		"206 with two ranges":     {metadata: newMetadata(206, 6, "Content-Range", "bytes 4-9/10", "Content-Range", "bytes 0-5/10")},
		"206 multipart":           {metadata: newMetadata(206, 6, "Content-Range", "bytes 4-9/10", "Content-Type", "multipart/byteranges; boundary=x")},
	} {
		actual, isLocated := test.metadata.getByteRange()
		if assert.Equal(t, test.expected != byteRange{}, isLocated, name) && isLocated {
			assert.Equal(t, test.expected, actual, name)
		}
	}
}
