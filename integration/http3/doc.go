// Package http3 tests retryhttp over the HTTP/3 transport of quic-go.
package http3
