package recipes

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/retryhttp/retryhttp"
)

// Anthropic returns a client that also retries a stream which opens with "overloaded".
func Anthropic(opts ...option.RequestOption) anthropic.Client {
	client := retryhttp.Wrap(nil,
		retryhttp.Pace(true),
		retryhttp.AttemptTimeout(10*time.Minute), // as in the SDK's own client
		retryhttp.When(isModelRequest,
			retryhttp.Idempotent(true),
			retryhttp.BufferResponse(4<<20), // a reply that is cut is asked for again
			retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return retryhttp.Transient(a) || startsWithOverloadError(a) }),
		),
	)
	ours := []option.RequestOption{option.WithHTTPClient(client), option.WithMaxRetries(0)}
	return anthropic.NewClient(append(ours, opts...)...)
}

func isModelRequest(req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, "/v1/messages") || strings.HasSuffix(req.URL.Path, "/v1/messages/count_tokens")
}

// startsWithOverloadError waits for a stream's first event, and no longer.
func startsWithOverloadError(a retryhttp.Attempt) bool {
	start := a.PeekWithTimeout(1024, time.Minute)
	return bytes.HasPrefix(start, []byte("event: error")) && bytes.Contains(start, []byte("overloaded_error"))
}
