package migration

import (
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

func clientBefore(base *http.Client, retryMax int) *retryablehttp.Client {
	client := retryablehttp.NewClient()
	client.HTTPClient = base
	client.RetryMax = retryMax
	return client
}

func clientAfter(base *http.Client, retryMax int, more ...retryhttp.Option) *http.Client {
	return retryhttp.Wrap(base, append([]retryhttp.Option{
		retryhttp.MaxAttempts(retryMax + 1),
		retryhttp.Backoff(backoff.Exponential(time.Second, 30*time.Second)), // RetryWaitMin, RetryWaitMax
		retryhttp.MaxElapsed(math.MaxInt64),                                 // no limit
	}, more...)...)
}
