package migration

import (
	"context"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/retryhttp/retryhttp"
)

// This server answers 412 until it has caught up, and applies nothing till then.
func ruleBefore(client *retryablehttp.Client) {
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if err == nil && resp.StatusCode == http.StatusPreconditionFailed {
			return true, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
}

func ruleAfter() []retryhttp.Option {
	behind := retryhttp.Status(http.StatusPreconditionFailed)
	return []retryhttp.Option{
		retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return behind(a) || retryhttp.Transient(a) }),
		retryhttp.NotApplied(behind), // so a POST is repeated too
	}
}
