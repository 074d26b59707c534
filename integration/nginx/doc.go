// Package nginx tests retryhttp against a real nginx on loopback. Without one
// the tests skip, or fail if CI is "true". It has no API.
package nginx
