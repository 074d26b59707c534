package health

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

// A Group is a list of origins that serve the same content. It does not change.
type Group struct {
	endpoints []Endpoint
	err       error // why the declaration is invalid
}

// ParseGroup reads origins such as "https://eu.example:8443". If one is invalid, the
// group's error names its position but does not quote it, as it may hold a password.
func ParseGroup(origins []string) *Group {
	group := new(Group)
	for i, text := range origins {
		u, err := url.Parse(text)
		if err != nil || !isOrigin(u, text) {
			return &Group{err: fmt.Errorf("retryhttp: Failover: origin %d of %d is invalid: "+
				"it must be http:// or https://, a host and an optional port, and nothing else", i+1, len(origins))}
		}
		endpoint := NewEndpoint(u)
		if group.findIndex(endpoint.Key) < 0 {
			endpoint.Index = len(group.endpoints)
			group.endpoints = append(group.endpoints, endpoint)
		}
	}
	return group
}

func isOrigin(u *url.URL, text string) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		strings.EqualFold(strings.TrimSuffix(text, "/"), u.Scheme+"://"+u.Host)
}

// GetError returns why the group's declaration is invalid, or nil.
func (g *Group) GetError() error { return g.err }

// HasOrigin reports whether the origin with key is in the group.
func (g *Group) HasOrigin(key hoststate.Key) bool { return g.findIndex(key) >= 0 }

func (g *Group) findIndex(key hoststate.Key) int {
	return slices.IndexFunc(g.endpoints, func(e Endpoint) bool { return e.Key == key })
}
