package health

import (
	"net/http"
	"net/url"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

// An Endpoint is the origin that one attempt goes to.
type Endpoint struct {
	Key   hoststate.Key
	Host  string // as the user spelled it
	Index int    // its position in the call's failover group, or 0 if there is none
}

// NewEndpoint returns the origin of u, which may be nil.
func NewEndpoint(u *url.URL) Endpoint {
	if u == nil {
		return Endpoint{}
	}
	return Endpoint{Key: hoststate.NewKey(u), Host: u.Host}
}

// RewriteRequest points req, which must be a copy of the caller's, at e. It does
// nothing if req goes there already.
func (e *Endpoint) RewriteRequest(req *http.Request) {
	if hoststate.NewKey(req.URL) == e.Key {
		return
	}
	u := *req.URL
	u.Scheme, u.Host = e.Key.Scheme, e.Host
	req.URL = &u
	req.Host = e.Host
}

// IsDowngrade reports whether a request for the scheme from would lose TLS by going to
// the scheme to. Removing its credentials would not make that safe: any header may hold
// one, and middleware below may add another.
func IsDowngrade(from, to string) bool { return from == "https" && to != "https" }
