package migration

import (
	"errors"
	"net"
	"net/http"

	"github.com/retryhttp/retryhttp"
)

// oldRule is DefaultRetryPolicy, for RetryIf.
func oldRule(a retryhttp.Attempt) bool {
	if a.Err != nil {
		_, lookupFailed := errors.AsType[*net.DNSError](a.Err)
		return lookupFailed || retryhttp.Transient(a)
	}
	status := a.Response.StatusCode
	return status == 0 || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
}
