// Package peer turns other libraries' retry loops into transports, for the
// comparisons that run in virtual time.
package peer

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/hashicorp/go-retryablehttp"
)

// Retryablehttp is go-retryablehttp at its defaults, but silent.
func Retryablehttp(base http.RoundTripper) http.RoundTripper {
	client := retryablehttp.NewClient()
	client.Logger, client.HTTPClient.Transport = nil, base
	return client.StandardClient().Transport
}

// AWS runs the SDK's own retry loop, with the errors that a service client would give it.
func AWS(base http.RoundTripper, retryer aws.Retryer) http.RoundTripper {
	return awsTransport{base, retry.NewAttemptMiddleware(retryer, smithyhttp.RequestCloner)}
}

type awsTransport struct {
	base http.RoundTripper
	loop *retry.Attempt
}

func (a awsTransport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	send := func(context.Context, middleware.FinalizeInput) (_ middleware.FinalizeOutput, _ middleware.Metadata, failure error) {
		switch resp, err = a.base.RoundTrip(req); {
		case err != nil:
			failure = &smithyhttp.RequestSendError{Err: err}
		case resp.StatusCode == http.StatusTooManyRequests:
			failure = &smithy.GenericAPIError{Code: "TooManyRequestsException"}
		case resp.StatusCode != http.StatusOK:
			failure = &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: resp}, Err: errors.New(resp.Status)}
		}
		return
	}
	input := middleware.FinalizeInput{Request: smithyhttp.NewStackRequest()}
	_, _, stopped := a.loop.HandleFinalize(ticking{req.Context()}, input, middleware.FinalizeHandlerFunc(send))
	if resp == nil && err == nil {
		return nil, stopped // nothing was sent
	}
	return resp, err
}

// ticking lets a microsecond pass in each of the SDK's waits. Its limiter can ask
// for a wait of zero and try again, which in virtual time would never end.
type ticking struct{ context.Context }

func (t ticking) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return t.Context.Done()
}
