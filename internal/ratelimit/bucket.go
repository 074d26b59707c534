package ratelimit

import (
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/retryheader"
)

// maxIndexedRoutes bounds a bucketIndex, and maxRouteDepth the segments of a path that it reads.
const maxIndexedRoutes, maxRouteDepth = 256, 8

var hashSeed = maphash.MakeSeed()

// A bucket is a limit that the server has named. The zero value is none.
type bucket struct {
	name          uint64 // a hash
	isPerResource bool
}

func newBucket(report *retryheader.Report) bucket {
	if report.Bucket == "" {
		return bucket{}
	}
	return bucket{maphash.String(hashSeed, report.Bucket), report.IsPerResource}
}

// computePartition returns what b adds to the key of req. A bucket that is per resource is
// divided by the path up to its first numeric segment, as in /channels/123.
func (b bucket) computePartition(req *http.Request) uint64 {
	if !b.isPerResource || req.URL == nil {
		return b.name
	}
	prefixLength := 0
	for segment := range strings.SplitAfterSeq(req.URL.Path, "/") {
		prefixLength += len(segment)
		if isNumeric(strings.TrimSuffix(segment, "/")) {
			return b.name + maphash.String(hashSeed, strings.TrimSuffix(req.URL.Path[:prefixLength], "/"))
		}
	}
	return b.name
}

func isNumeric(segment string) bool {
	return segment != "" && strings.Trim(segment, "0123456789") == ""
}

// A bucketIndex predicts the bucket of a request from those of earlier requests with a similar path.
type bucketIndex map[uint64]bucket

// hashRoutePrefixes returns the hashes of the growing prefixes of the path of req, and last
// that of the whole path with the method. Numeric segments are all alike.
func hashRoutePrefixes(req *http.Request) []uint64 {
	hashes := make([]uint64, 0, maxRouteDepth+1)
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	if req.URL != nil {
		for segment := range strings.SplitSeq(strings.Trim(req.URL.Path, "/"), "/") {
			if len(hashes) == maxRouteDepth {
				break
			}
			hash.WriteByte('/')
			if !isNumeric(segment) {
				hash.WriteString(segment)
			}
			hashes = append(hashes, hash.Sum64())
		}
	}
	hash.WriteString(" " + httpmsg.GetMethod(req))
	return append(hashes, hash.Sum64())
}

// findBucket returns the bucket of the longest known prefix.
func (index bucketIndex) findBucket(req *http.Request) (found bucket) {
	if len(index) == 0 {
		return found
	}
	for _, prefix := range hashRoutePrefixes(req) {
		if candidate, known := index[prefix]; known {
			found = candidate
		}
	}
	return found
}

// recordBucket notes that req counted against named. A bucket that is per resource belongs to
// one route, so it predicts nothing about the prefixes.
func (index *bucketIndex) recordBucket(req *http.Request, named bucket) {
	prefixes := hashRoutePrefixes(req)
	if named.isPerResource {
		prefixes = prefixes[len(prefixes)-1:]
	}
	if *index == nil || len(*index) > maxIndexedRoutes {
		*index = bucketIndex{}
	}
	for _, prefix := range prefixes {
		(*index)[prefix] = named
	}
}
