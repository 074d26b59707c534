package latency

import (
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// maxRouteSegments is how many segments of a path name its route.
const maxRouteSegments = 6

// A Route is the hash of a method and a path template.
type Route uint64

var routeSeed = maphash.MakeSeed()

// NewRoute returns the route of req. A path segment with a digit is taken for an
// identifier, so /users/7 and /users/8 are one route.
func NewRoute(req *http.Request) Route {
	var hash maphash.Hash
	hash.SetSeed(routeSeed)
	hash.WriteString(httpmsg.GetMethod(req))
	if req.URL == nil {
		return Route(hash.Sum64())
	}
	segmentCount := 0
	for segment := range strings.SplitSeq(strings.Trim(req.URL.Path, "/"), "/") {
		hash.WriteByte('/')
		if !strings.ContainsAny(segment, "0123456789") {
			hash.WriteString(segment)
		}
		segmentCount++
		if segmentCount == maxRouteSegments {
			break
		}
	}
	return Route(hash.Sum64())
}
