package recipes

import (
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/retryhttp/retryhttp"
)

// ReverseProxy returns a proxy that hides a backend's brief failures.
func ReverseProxy(backend *url.URL) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(backend) },
		Transport: retryhttp.New(nil,
			retryhttp.MaxAttempts(3),            // the clients may retry too
			retryhttp.MaxElapsed(2*time.Second), // a longer Retry-After is passed on to them
			retryhttp.BufferLimit(1<<20),        // for each upload in flight
		),
	}
}
