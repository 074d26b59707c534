package recipes

import (
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/retryhttp/retryhttp"
)

// Kubernetes makes the clients built from config retry what client-go does not.
func Kubernetes(config *rest.Config) {
	config.Wrap(func(base http.RoundTripper) http.RoundTripper { // base has the cluster's TLS settings
		return retryhttp.New(base,
			retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return retryhttp.Transient(a) && !isRetriedByClientGo(a) }),
			retryhttp.BufferResponse(64<<20), // a list has no validator, so one that is cut is fetched again
			retryhttp.When(isWatchOrFollow, // its caller knows where to pick up again
				retryhttp.RetryIf(func(retryhttp.Attempt) bool { return false }),
				retryhttp.BufferResponse(0),
				retryhttp.StallTimeout(0),
			),
		)
	})
}

func isRetriedByClientGo(a retryhttp.Attempt) bool {
	switch {
	case a.Resuming:
		return false
	case a.Response != nil:
		return a.Response.Header.Get("Retry-After") != ""
	default:
		return a.Request.Method == http.MethodGet && (utilnet.IsConnectionReset(a.Err) || utilnet.IsHTTP2ConnectionLost(a.Err))
	}
}

func isWatchOrFollow(req *http.Request) bool {
	query := req.URL.Query()
	return query.Get("watch") == "true" || query.Get("follow") == "true"
}
