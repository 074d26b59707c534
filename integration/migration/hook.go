package migration

import (
	"net/http"
	"strconv"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
)

func hookBefore(client *retryablehttp.Client) {
	client.RequestLogHook = func(_ retryablehttp.Logger, req *http.Request, retry int) {
		req.Header.Set("X-Retry", strconv.Itoa(retry))
	}
}

func hookAfter(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.Header.Set("X-Retry", strconv.Itoa(retryhttp.AttemptNumber(req.Context())-1))
		return next.RoundTrip(req)
	})
}
