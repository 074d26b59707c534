package migration

import (
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

func jitterBefore(client *retryablehttp.Client, low, high time.Duration) {
	client.Backoff = retryablehttp.LinearJitterBackoff
	client.RetryWaitMin, client.RetryWaitMax = low, high
}

func jitterAfter(low, high time.Duration) retryhttp.Option {
	return retryhttp.Backoff(backoff.LinearJitter(low, high))
}
