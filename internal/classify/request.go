package classify

import (
	"net/http"
	"strings"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

// IsReadOnly reports whether IANA registers the method of req as safe.
func IsReadOnly(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", "PROPFIND", "REPORT", "SEARCH", "PRI":
		return true
	case "GET_0RTT", "HEAD_0RTT": // quic-go sends these as GET and HEAD, in early data
		return true
	default:
		return false
	}
}

// HasIdempotentMethod reports whether the method alone makes req safe to repeat.
func HasIdempotentMethod(req *http.Request) bool {
	return IsReadOnly(req) || req.Method == http.MethodPut || req.Method == http.MethodDelete
}

// IsConditional reports whether req changes a resource only if it is as the caller last saw it.
func IsConditional(req *http.Request) bool {
	return !IsReadOnly(req) && len(req.Header["If-Match"])+len(req.Header["If-Unmodified-Since"]) > 0
}

// GetIdempotencyKey returns the idempotency key of req. It ignores a blank key, by which no
// server can tell requests apart. It accepts a header entry with no values, which is
// net/http's way to mark a request as idempotent without sending a key.
func GetIdempotencyKey(req *http.Request) (key string, found bool) {
	for name, values := range req.Header {
		if !strings.EqualFold(name, "Idempotency-Key") && !strings.EqualFold(name, "X-Idempotency-Key") {
			continue
		}
		if len(values) == 0 {
			return "", true
		}
		key = retryheader.TrimValue(values[0])
		if key != "" {
			return key, true
		}
	}
	return "", false
}
