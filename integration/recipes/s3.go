package recipes

import (
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/retryhttp/retryhttp"
)

// ResumeS3 is an option for s3.New or s3.NewFromConfig that finishes broken
// downloads, and leaves every other retry to the SDK.
func ResumeS3(o *s3.Options) {
	transport := retryhttp.New(roundTripFunc(o.HTTPClient.Do), // keeps the SDK's pool and redirect rule
		retryhttp.BufferLimit(0), // the SDK rewinds uploads
		retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return a.Resuming && retryhttp.Transient(a) }),
	)
	o.HTTPClient = smithyhttp.ClientDoFunc(transport.RoundTrip)
}
