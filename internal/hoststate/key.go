package hoststate

import (
	"net/url"
	"strings"
)

// A Key identifies an origin, or a part of one origin's traffic.
type Key struct {
	Scheme string
	Host   string // in lower case, with the port unless it is the scheme's default
	// Partition is the hash of whatever divides the origin's traffic, such as a
	// credential or a route. It is zero for the whole origin.
	Partition uint64
}

// NewKey returns the key of u's origin, or the zero Key for a nil u. It does not
// allocate unless the host has an upper-case letter.
func NewKey(u *url.URL) Key {
	if u == nil {
		return Key{}
	}
	defaultPort := ":443"
	if u.Scheme == "http" {
		defaultPort = ":80"
	}
	host := strings.TrimSuffix(u.Host, defaultPort)
	host = strings.TrimSuffix(host, ":") // an empty port also means the default
	return Key{Scheme: u.Scheme, Host: strings.ToLower(host)}
}
