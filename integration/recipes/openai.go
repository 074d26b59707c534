package recipes

import (
	"bytes"
	"time"

	"github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"

	"github.com/retryhttp/retryhttp"
)

// OpenAI returns a client that retries everything transient but an empty account.
func OpenAI(opts ...option.RequestOption) openai.Client {
	client := retryhttp.Wrap(nil,
		retryhttp.Idempotent(true),               // calls are POSTs with no key
		retryhttp.Pace(true),                     // keeps to the limits on requests and tokens
		retryhttp.BufferResponse(4<<20),          // a reply that is cut is asked for again
		retryhttp.AttemptTimeout(10*time.Minute), // as in the SDK's own client
		retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
			return retryhttp.Transient(a) && !bytes.Contains(a.Peek(4096), []byte("insufficient_quota"))
		}),
	)
	ours := []option.RequestOption{option.WithHTTPClient(client), option.WithMaxRetries(0)}
	return openai.NewClient(append(ours, opts...)...)
}
