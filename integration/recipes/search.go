package recipes

import (
	"net/http"
	"strings"

	"github.com/retryhttp/retryhttp"
)

// NewSearchClient returns a client that treats a search as a read, though it is a POST.
func NewSearchClient(base *http.Client) *http.Client {
	isSearch := func(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/_search") }
	return retryhttp.Wrap(base, retryhttp.When(isSearch, retryhttp.Idempotent(true)))
}
