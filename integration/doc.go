// Package integration tests retryhttp against real SDKs and servers, all on
// loopback. It has no API.
package integration
