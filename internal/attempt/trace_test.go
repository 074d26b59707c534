package attempt

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// newTracingBase returns a base that fires the named hooks in order, and fails with err.
func newTracingBase(events string, err error) roundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		hooks := httptrace.ContextClientTrace(req.Context())
		for event := range strings.FieldsSeq(events) {
			switch event {
			case "GetConn":
				hooks.GetConn("api.test:80")
			case "GotConn":
				hooks.GotConn(httptrace.GotConnInfo{Conn: new(net.TCPConn)})
			case "WroteHeaders":
				hooks.WroteHeaders()
			}
		}
		return nil, err
	}
}

func TestWasNeverSent(t *testing.T) {
	t.Parallel()
	const send = "GetConn GotConn WroteHeaders "
	dialErr := &net.OpError{Op: "dial", Err: io.EOF}
	goAwayErr := errors.New("http2: Transport received Server's graceful shutdown GOAWAY")
	for name, test := range map[string]struct {
		events string
		err    error
		// expected is for any base. expectedOfStandard is for a bare http.Transport.
		expected, expectedOfStandard bool
	}{
		"no trace, any error":           {"", io.EOF, false, false},
		"no trace, a dial error":        {"", dialErr, true, true},
		"a client's dial error":         {"", &url.Error{Op: "Post", Err: dialErr}, false, false},
		"no connection":                 {"GetConn", io.EOF, true, true},
		"a connection":                  {"GetConn GotConn", io.EOF, false, false},
		"headers without GotConn":       {"GetConn WroteHeaders", io.EOF, false, false},
		"a dial error with no new dial": {send, dialErr, false, false},
		"a dial error in a resend":      {send + "GetConn", dialErr, false, true},
		"another error in a resend":     {send + "GetConn", io.EOF, false, false},
		"GOAWAY":                        {send, goAwayErr, true, true},
		"GOAWAY in a resend":            {send + send, goAwayErr, false, true},
		"the same without GotConn":      {"WroteHeaders WroteHeaders", goAwayErr, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			attempt := prepareAttempt(t, "POST", nil, Settings{Write: true})
			_, err := attempt.Send(newTracingBase(test.events, test.err), neverOverridesTimeout)
			assert.Equal(t, test.expected, attempt.WasNeverSent(err))

			standard := new(http.Transport)
			standard.RegisterProtocol("test", newTracingBase(test.events, test.err))
			attempt = prepareAttempt(t, "POST", nil, Settings{Write: true})
			attempt.Request.URL.Scheme = "test"
			_, err = attempt.Send(standard, neverOverridesTimeout)
			assert.Equal(t, test.expectedOfStandard, attempt.WasNeverSent(err))

			// net/http also resends a request with a key after the server has read it.
			attempt = prepareAttempt(t, "POST", nil, Settings{Trace: true})
			attempt.Request.URL.Scheme = "test"
			attempt.Request.Header.Set("Idempotency-Key", "key")
			_, err = attempt.Send(standard, neverOverridesTimeout)
			assert.Equal(t, test.expected, attempt.WasNeverSent(err))
		})
	}
}

func TestWasResent(t *testing.T) {
	t.Parallel()
	for events, expected := range map[string]bool{
		"GetConn GetConn GotConn WroteHeaders": false,
		"GotConn GotConn":                      true,
		"WroteHeaders WroteHeaders":            true,
	} {
		attempt := prepareAttempt(t, "GET", nil, Settings{Trace: true})
		_, _ = attempt.Send(newTracingBase(events, io.EOF), neverOverridesTimeout)
		assert.Equal(t, expected, attempt.WasResent(), events)
	}
}

func TestGetConn_EvictedConnection_FailsItsWriteAndIsNotCounted(t *testing.T) {
	t.Parallel()
	evicted, healthy := net.Pipe()
	var attempt Attempt
	attempt.Prepare(t.Context(), new(http.Request), Settings{}, func(conn net.Conn) bool { return conn == evicted })
	hooks := httptrace.ContextClientTrace(attempt.Request.Context())
	hooks.GetConn("api.test:80")
	hooks.GotConn(httptrace.GotConnInfo{Conn: evicted})
	hooks.GotConn(httptrace.GotConnInfo{Conn: healthy})

	conn, hostPort := attempt.GetConn()
	assert.Same(t, healthy, conn)
	assert.Equal(t, "api.test:80", hostPort)
	assert.False(t, attempt.WasResent())
	_, err := evicted.Write(make([]byte, 1))
	assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
}
