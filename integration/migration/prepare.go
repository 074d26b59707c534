package migration

import (
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
)

func prepareBefore(sign func(*http.Request) error) func(*retryablehttp.Client) {
	return func(client *retryablehttp.Client) { client.PrepareRetry = sign }
}

func prepareAfter(sign func(*http.Request) error) retryhttp.Option {
	return retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error { return sign(next) })
}
