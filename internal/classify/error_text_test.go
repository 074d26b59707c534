package classify

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The texts of net/http and crypto/tls are tested against real failures in internal/e2e.

func TestErrorText_FromUserOrServer_DecidesNothing(t *testing.T) {
	t.Parallel()
	const goAway = "http2: Transport received Server's graceful shutdown GOAWAY"
	assert.True(t, IsUnprocessed(fmt.Errorf("middleware: %w", errors.New(goAway))))
	assert.True(t, IsBadRequest(errors.New("http: ContentLength=9 with Body length 3")))
	for _, err := range []error{
		&url.Error{Op: "Get", URL: goAway + "http: invalid ", Err: io.EOF},
		fmt.Errorf("malformed HTTP response %q", goAway+"http: invalid "),
		fmt.Errorf("fetch http://api.test/?http:%%20ContentLength=: %w", io.EOF),
		errors.Join(errors.New(goAway), io.EOF),
	} {
		assert.False(t, IsUnprocessed(err) || IsBadRequest(err) || IsBadOrigin(err), err)
	}
}

func TestErrorText_HTTP3_IsClassified(t *testing.T) {
	t.Parallel()
	type classes struct{ unprocessed, connectionLoss, badRequest bool }
	for text, expected := range map[string]classes{
		"stream 4 canceled by remote with error code 267":  {unprocessed: true, connectionLoss: true},
		"H3_REQUEST_REJECTED":                              {unprocessed: true, connectionLoss: true},
		"stream 4 canceled by remote with error code 2670": {connectionLoss: true},
		"H3_INTERNAL_ERROR: H3_REQUEST_REJECTED":           {connectionLoss: true},
		"stream 4 canceled by local with error code 267":   {},
		"H3_REQUEST_REJECTED (local)":                      {},
		"http3: invalid response: missing :status":         {},
		`http3: invalid method "A B"`:                      {badRequest: true},
		`invalid request :path "a"`:                        {badRequest: true},
	} {
		err := fmt.Errorf("middleware: %w", errors.New(text))
		assert.Equal(t, expected, classes{IsUnprocessed(err), IsConnectionLoss(err), IsBadRequest(err)}, text)
	}
}
