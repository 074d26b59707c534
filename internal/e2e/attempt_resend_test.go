package e2e_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// A breakableConn fails every write once isBroken is set, as a socket does after its
// peer has reset it.
type breakableConn struct {
	net.Conn
	isBroken atomic.Bool
}

func (c *breakableConn) Write(p []byte) (int, error) {
	if c.isBroken.Load() {
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: io.ErrClosedPipe}
	}
	return c.Conn.Write(p)
}

func startTLSServer(t *testing.T, enableHTTP2 bool, handler testutil.Handler) (*testutil.Server, *http.Transport) {
	server := testutil.HTTP1.NewUnstartedServer(t, handler)
	server.EnableHTTP2 = enableHTTP2
	server.Config.Protocols.SetHTTP2(enableHTTP2)
	server.StartTLS()
	base, _ := server.Client().Transport.(*http.Transport)
	return server, base
}

func echoHandler(_ int64, w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }

func TestResend_DeadIdleTLSConnection_PostSucceedsOnce(t *testing.T) {
	for name, hasMiddleware := range map[string]bool{"a bare base": false, "middleware below": true} {
		for _, isInMemory := range []bool{true, false} {
			server, base := startTLSServer(t, false, echoHandler)
			conns := make(chan *breakableConn, 2)
			base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				breakable := &breakableConn{Conn: conn}
				conns <- breakable
				return breakable, err
			}
			transport := retryhttp.New(base)
			if hasMiddleware {
				transport = retryhttp.New(testutil.RoundTripFunc(base.RoundTrip))
			}
			require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, server.URL)).Code)
			(<-conns).isBroken.Store(true)

			req := testutil.NewRequest(t.Context(), "POST", server.URL, strings.NewReader("pay"))
			if !isInMemory {
				req.Body = testutil.NewReadOnceBody("pay")
			}
			result := testutil.SendRequest(transport, req)
			assert.Equal(t, "pay", result.Text, "%s: %v", name, result.Err)
			assert.EqualValues(t, 2, server.RequestCount.Load(), name)
		}
	}
}

func TestResend_GoAway_PostSucceeds(t *testing.T) {
	for name, test := range map[string]struct {
		refusedDialCount int64
		maxAttempts      int
	}{
		"net/http resends it":                  {0, 1},
		"the server is restarting by then too": {2, 4},
	} {
		t.Run(name, func(t *testing.T) {
			var requestCount, dialCount atomic.Int64
			url := startFrameServer(t, func(conn net.Conn, stream uint32, body string) bool {
				assert.Equal(t, "pay", body)
				if requestCount.Add(1) == 1 {
					writeFrame(conn, frameGoAway, 0, 0, make([]byte, 8)...) // no stream was processed
				} else {
					writeFrame(conn, frameHeaders, flagEndHeaders|flagEndStream, stream, 0x88) // status 200
				}
				return true
			})
			base := &http.Transport{Protocols: testutil.HTTP2.ToProtocols()}
			base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				number := dialCount.Add(1)
				if number > 1 && number <= 1+test.refusedDialCount {
					return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("connection refused")}
				}
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			transport := retryhttp.New(base, testutil.NoBackoff, retryhttp.MaxAttempts(test.maxAttempts))
			result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "POST", url, strings.NewReader("pay")))
			assert.Equal(t, 200, result.Code, result.Err)
			assert.EqualValues(t, 2, requestCount.Load())
		})
	}
}

func TestResend_BaseNeedsGetBody_PostSucceeds(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, echoHandler)
		errNoGetBody := errors.New("the request has no GetBody")
		for name, base := range map[string]testutil.RoundTripFunc{
			"signing middleware": func(req *http.Request) (*http.Response, error) {
				if req.GetBody == nil {
					return nil, errNoGetBody
				}
				body, _ := req.GetBody()
				signed, _ := io.ReadAll(body)
				assert.Equal(t, "pay", string(signed))
				return server.Base.RoundTrip(req)
			},
			"a resend, as after H3_REQUEST_REJECTED": func(req *http.Request) (*http.Response, error) {
				_, _ = io.Copy(io.Discard, req.Body)
				_ = req.Body.Close()
				if req.GetBody == nil {
					return nil, errNoGetBody
				}
				resent := req.Clone(req.Context())
				resent.Body, _ = req.GetBody()
				return server.Base.RoundTrip(resent)
			},
		} {
			for _, body := range []io.Reader{strings.NewReader("pay"), testutil.NewReadOnceBody("pay")} {
				req := testutil.NewRequest(t.Context(), "POST", server.URL, strings.NewReader("pay"))
				req.Body = io.NopCloser(body)
				result := testutil.SendRequest(retryhttp.New(base), req)
				assert.Equal(t, "pay", result.Text, "%s: %v", name, result.Err)
			}
		}
	})
}

func TestResend_ManyInterimResponses_PostSucceeds(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			for range 1500 {
				w.WriteHeader(http.StatusProcessing)
			}
		})
		for _, header := range [][]string{nil, {"Idempotency-Key", ""}} {
			result := testutil.SendRequest(retryhttp.New(server.Base), testutil.NewRequest(t.Context(), "POST", server.URL, nil, header...))
			assert.Equal(t, 200, result.Code, result.Err)
		}
	})
}

func TestResend_BaseNeverCallsGotConn_LostResponseDoesNotRepeatAPost(t *testing.T) {
	const protocolName = "custom"
	var requestCount atomic.Int64
	server := testutil.HTTP1.NewUnstartedServer(t, echoHandler)
	server.TLS = &tls.Config{NextProtos: []string{protocolName}}
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		protocolName: func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				requestCount.Add(1)
			}
		},
	}
	server.StartTLS()
	base, _ := server.Client().Transport.(*http.Transport)
	base.DisableKeepAlives = true
	base.TLSClientConfig.NextProtos = []string{protocolName}
	base.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{
		protocolName: func(_ string, conn *tls.Conn) http.RoundTripper {
			return testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				defer conn.Close()
				_ = req.Write(conn)
				return http.ReadResponse(bufio.NewReader(conn), req)
			})
		},
	}

	result := testutil.SendRequest(retryhttp.New(base, testutil.NoBackoff), testutil.NewRequest(t.Context(), "POST", server.URL, strings.NewReader("pay")))

	assert.Equal(t, retryhttp.ReasonNotIdempotent, testutil.GetErrorReason(result.Err))
	assert.EqualValues(t, 1, requestCount.Load())
}
