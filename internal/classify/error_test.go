package classify

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsBadOrigin_OnlyConfigurationErrors_Match(t *testing.T) {
	t.Parallel()
	for err, expected := range map[error]bool{
		&net.DNSError{IsNotFound: true}:                                          true,
		&net.DNSError{IsTimeout: true}:                                           false,
		errors.New("tls: failed to parse certificate from server: x509: bad"):    true,
		&net.OpError{Op: "remote error", Err: errors.New("tls: internal error")}: false,
		fmt.Errorf("dial tls: %w", io.EOF):                                       false,
		h2StreamError{Code: h2HTTP11Required}:                                    true,
		h2StreamError{Code: 1}:                                                   false,
	} {
		assert.Equal(t, expected, IsBadOrigin(err), err)
	}
}

type responseError struct{ Response *http.Response }

func (responseError) Error() string { return "responseError" }

func TestFindResponse_JoinedErrors_SearchesAll(t *testing.T) {
	t.Parallel()
	resp := new(http.Response)
	assert.Same(t, resp, FindResponse(fmt.Errorf("a: %w", errors.Join(io.EOF, responseError{}, &responseError{resp}))))
	assert.Nil(t, FindResponse(errors.Join(io.EOF, responseError{})))
}
