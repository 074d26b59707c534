package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// unknownSize is the ContentLength of a response that declares none.
const unknownSize = -1

// fileVersion identifies the version of the remote file that a partial file belongs to.
type fileVersion struct {
	URLHash      string // not the URL itself, which may contain a credential
	ETag         string // empty unless it is strong
	LastModified string
	Size         int64 // or unknownSize
}

// newFileVersion describes the 200 response resp. The result has no validator if none is reliable.
func newFileVersion(url string, resp *http.Response) fileVersion {
	version := fileVersion{URLHash: hashURL(url), Size: resp.ContentLength}
	etag := resp.Header.Get("ETag")
	lastModified := resp.Header.Get("Last-Modified")
	modifiedAt, _ := http.ParseTime(lastModified)
	servedAt, _ := http.ParseTime(resp.Header.Get("Date"))
	// A file can change twice in one second and keep its Last-Modified. It then also keeps an
	// ETag that is derived from that time, as nginx's is.
	isRecent := lastModified != "" && (modifiedAt.IsZero() || servedAt.Sub(modifiedAt) < time.Second)
	if isRecent || strings.HasPrefix(etag, "W/") {
		return version
	}
	version.ETag = etag
	version.LastModified = lastModified
	return version
}

// getValidator returns the value for If-Range, or "" if the version cannot be identified.
func (v fileVersion) getValidator() string {
	if v.ETag != "" {
		return v.ETag
	}
	return v.LastModified
}

// matchesRange reports whether the 206 response resp, for a file of totalSize bytes, is of
// version v. Some servers ignore If-Range, so the status alone does not show that.
func (v fileVersion) matchesRange(resp *http.Response, totalSize int64) bool {
	lastModified := resp.Header.Get("Last-Modified") // optional in a 206
	return resp.Header.Get("ETag") == v.ETag &&
		(lastModified == "" || lastModified == v.LastModified) &&
		(v.Size == unknownSize || v.Size == totalSize)
}

func hashURL(url string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(url)))
}
