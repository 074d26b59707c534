package jobs_test

import (
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/bench/internal/peer"
)

func newPacedTransport(base http.RoundTripper) http.RoundTripper {
	return retryhttp.New(base, retryhttp.Pace(true))
}

func newDefaultTransport(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base) }

// newAdaptiveAWSTransport runs the AWS SDK's own retry loop in its adaptive mode, with as many
// attempts as retryhttp makes.
func newAdaptiveAWSTransport(base http.RoundTripper) http.RoundTripper {
	retryer := retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) {
		o.StandardOptions = append(o.StandardOptions, func(o *retry.StandardOptions) { o.MaxAttempts = 6 })
	})
	return peer.AWS(base, retryer)
}
