// Package httpmsg owns the operations on HTTP messages that several packages share:
// nil-safe accessors, a response body with completion callbacks, the hash of a request's
// credentials, and the redaction of URLs in error text. It holds no state and no policy.
package httpmsg

import (
	"io"
	"net/http"
	"strings"
)

// GetMethod returns the method of req, with the empty one spelled out as GET.
func GetMethod(req *http.Request) string {
	if req.Method == "" {
		return http.MethodGet
	}
	return req.Method
}

// HasSameURL reports whether a and b, which may be nil, are requests for one URL.
func HasSameURL(a, b *http.Request) bool {
	return a != nil && b != nil && (a.URL == b.URL || a.URL != nil && b.URL != nil && a.URL.String() == b.URL.String())
}

// HasBody reports whether req has a body to read.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// IsResendable reports whether req can be sent again with no recording of its body.
func IsResendable(req *http.Request) bool { return req.GetBody != nil || !HasBody(req) }

// RequestsUpgrade reports whether req asks to change to another protocol.
func RequestsUpgrade(req *http.Request) bool { return len(req.Header["Upgrade"]) > 0 }

// IsUpgraded reports whether resp changed to another protocol. Its body is then
// the connection itself, which must not be wrapped or read.
func IsUpgraded(resp *http.Response) bool { return resp.StatusCode == http.StatusSwitchingProtocols }

// IsEventStream reports whether resp is a stream of server-sent events.
func IsEventStream(resp *http.Response) bool { return HasMediaType(resp.Header, "text/event-stream") }

// HasMediaType reports whether the Content-Type begins with mediaType, in any case.
func HasMediaType(header http.Header, mediaType string) bool {
	value := GetHeader(header, "Content-Type")
	return strings.EqualFold(value[:min(len(value), len(mediaType))], mediaType)
}

// GetHeader is a faster Header.Get for a name that is already in canonical form.
func GetHeader(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	return ""
}

// Close closes c and ignores the error, for a caller that could not act on it.
func Close(c io.Closer) { _ = c.Close() }

// DiscardResponse closes the body of a response that nobody will read. resp may be nil.
func DiscardResponse(resp *http.Response) {
	if resp != nil && resp.Body != nil {
		Close(resp.Body)
	}
}
