package migration

import (
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
)

func perRequestBefore(base *http.Client, req *retryablehttp.Request, retryMax int) (*http.Response, error) {
	return clientBefore(base, retryMax).Do(req)
}

func perRequestAfter(shared *http.Client, req *http.Request, retryMax int) (*http.Response, error) {
	return shared.Do(req.WithContext(retryhttp.WithPolicy(req.Context(), retryhttp.MaxAttempts(retryMax+1))))
}
