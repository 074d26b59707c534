package attempt

import (
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSend_GetBody_IsWithheldOnlyFromAWriteThatLooksIdempotent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method, header   string
		isWrite          bool
		expectedWithheld bool
	}{
		"POST":                     {"POST", "Accept", true, false},
		"PUT as a write":           {"PUT", "Accept", true, false},
		"GET":                      {"GET", "Accept", false, false},
		"GET as a write":           {"GET", "Accept", true, true},
		"a blank key":              {"POST", "Idempotency-Key", true, true},
		"a blank legacy key":       {"POST", "X-Idempotency-Key", true, true},
		"a key, safe to be resent": {"POST", "Idempotency-Key", false, false},
	} {
		attempt := prepareAttempt(t, test.method, strings.NewReader("x"), Settings{Write: test.isWrite})
		attempt.Request.Header.Set(test.header, "")
		resp, _ := attempt.Send(respondWith(200, nil), neverOverridesTimeout)
		assert.Equal(t, test.expectedWithheld, resp.Request.GetBody == nil, name)
	}
}

func TestResendDetector(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		hostField   string
		gotResponse bool
		expected    error
	}{
		"HTTP/1 with no response": {"Host", false, errResendBlocked},
		"HTTP/1 after a response": {"Host", true, io.EOF},
		"HTTP/2":                  {":authority", false, io.EOF},
	} {
		secondConn, peer := net.Pipe()
		_, err := prepareAttempt(t, "GET", nil, Settings{Write: true}).Send(roundTripFunc(func(req *http.Request) (*http.Response, error) {
			hooks := httptrace.ContextClientTrace(req.Context())
			hooks.GotConn(httptrace.GotConnInfo{Conn: new(net.TCPConn)})
			hooks.WroteHeaderField(test.hostField, nil)
			if test.gotResponse {
				hooks.GotFirstResponseByte()
			}
			hooks.GotConn(httptrace.GotConnInfo{Conn: secondConn})
			hooks.WroteHeaderField(test.hostField, nil)
			return nil, io.EOF
		}), neverOverridesTimeout)
		assert.Equal(t, test.expected, err, name)
		isClosed := peer.SetDeadline(time.Time{}) != nil
		assert.Equal(t, test.expected == errResendBlocked, isClosed, name)
	}
}
