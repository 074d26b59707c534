package recipes

import (
	"expvar"

	"github.com/retryhttp/retryhttp"
)

// PublishStats serves the transport's stats at /debug/vars.
func PublishStats(name string, transport *retryhttp.Transport) {
	expvar.Publish(name, expvar.Func(func() any { return transport.ReadStats() }))
}
