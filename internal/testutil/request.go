package testutil

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

// MockURL is for requests that a mock or a [MemoryServer] serves.
const MockURL = "http://api.test/things"

// NewHeader returns a header from alternating names and values.
func NewHeader(pairs ...string) http.Header {
	header := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		header.Add(pair[0], pair[1])
	}
	return header
}

// NewRequest panics if method or url is invalid. Header is as for [NewHeader].
func NewRequest(ctx context.Context, method, url string, body io.Reader, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	req.Header = NewHeader(header...)
	return req
}

// NewGet returns a GET with the test's context.
func NewGet(t *testing.T, url string, header ...string) *http.Request {
	return NewRequest(t.Context(), "GET", url, nil, header...)
}

// A Result is a call's response, read to its end and closed.
type Result struct {
	*http.Response
	Code    int // 0 if there was no response
	Text    string
	Err     error
	ReadErr error
}

// SendRequest makes one call through transport.
func SendRequest(transport http.RoundTripper, req *http.Request) Result {
	return CollectResult(transport.RoundTrip(req))
}

// CollectResult reads and closes the body of resp.
func CollectResult(resp *http.Response, err error) Result {
	if err != nil {
		return Result{Err: err}
	}
	defer resp.Body.Close()
	body, readErr := io.ReadAll(resp.Body)
	return Result{Response: resp, Code: resp.StatusCode, Text: string(body), ReadErr: readErr}
}

// NewClient returns a client with base as its transport.
func NewClient(base http.RoundTripper) *http.Client { return &http.Client{Transport: base} }

// IsRetried reports whether req is sent again after an httpmock base has failed it once with failure.
func IsRetried(t *testing.T, req *http.Request, failure RoundTripFunc, opts ...retryhttp.Option) bool {
	t.Helper()
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(httpmock.Responder(failure).Then(httpmock.NewStringResponder(200, "ok")))
	result := SendRequest(retryhttp.New(mock, append(opts, NoBackoff)...), req)
	require.NoError(t, result.ReadErr)
	return result.Text == "ok"
}

// GetErrorReason returns the Reason of the [retryhttp.Error] in err, or "" if there is none.
func GetErrorReason(err error) retryhttp.Reason {
	if gaveUp, ok := errors.AsType[*retryhttp.Error](err); ok {
		return gaveUp.Reason
	}
	return ""
}
