package e2e_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// startBalancer starts a TCP balancer in virtual time. It assigns connections to the
// backends round-robin, and each backend responds with its status.
func startBalancer(t *testing.T, p testutil.Protocol, statuses ...int) *testutil.MemoryServer {
	var backends sync.Map
	var assignedCount atomic.Int64
	return p.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		status, known := backends.Load(testutil.GetServerConn(r))
		if !known {
			status = statuses[int(assignedCount.Add(1)-1)%len(statuses)]
			backends.Store(testutil.GetServerConn(r), status)
		}
		code, _ := status.(int)
		time.Sleep(5 * ms)
		w.WriteHeader(code)
	})
}

func TestConnection_BrokenBackend_IsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		method       string
		backends     []int
		maxLostCount int
	}{
		"one of three":        {"GET", []int{503, 200, 200}, 0},
		"one of two":          {"GET", []int{500, 200}, 0},
		"two of three":        {"GET", []int{503, 502, 200}, 0},
		"only writes, of two": {"POST", []int{503, 200}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, p testutil.Protocol) {
				server := startBalancer(t, p, c.backends...)
				transport, lost := retryhttp.New(testutil.RoundTripFunc(server.Base.RoundTrip)), 0
				for range 50 {
					if testutil.SendRequest(transport, testutil.NewRequest(t.Context(), c.method, testutil.MockURL, nil)).Code != 200 {
						lost++
					}
					time.Sleep(2 * time.Second)
				}
				assert.LessOrEqual(t, lost, c.maxLostCount)
				assert.LessOrEqual(t, server.DialCount.Load(), int64(6))
			})
		})
	}
}

func TestConnection_Outage_DialsOnceASecond(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, p testutil.Protocol) {
		down := startBalancer(t, p, 503)
		transport := retryhttp.New(down.Base, retryhttp.MaxAttempts(1))
		for range 3000 {
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
			time.Sleep(5 * ms)
		}
		assert.InDelta(t, 30, down.DialCount.Load(), 2)
	})
}

func TestConnection_Replaced_KeepsOtherHostsAndStreams(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, p testutil.Protocol) {
		server := p.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/stream" {
				testutil.FlushResponse(w)
				time.Sleep(time.Minute)
				fmt.Fprint(w, "whole")
			} else if r.Host == "api.test" {
				w.WriteHeader(503)
			}
		})
		transport := retryhttp.New(server.Base, retryhttp.Resume(false))
		testutil.SendRequest(transport, testutil.NewGet(t, "http://other.test"))
		stream, err := transport.RoundTrip(testutil.NewGet(t, "http://api.test/stream"))
		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))

		dials := server.DialCount.Load()
		assert.Greater(t, dials, int64(2))
		testutil.SendRequest(transport, testutil.NewGet(t, "http://other.test"))
		assert.Equal(t, dials, server.DialCount.Load())
		assert.Equal(t, "whole", testutil.CollectResult(stream, err).Text)
	})
}

func skipToHeadersFrame(conn net.Conn) {
	const prefaceSize, headersFrameType = 24, 1
	var header [9]byte
	for skipSize := int64(prefaceSize); ; skipSize = int64(binary.BigEndian.Uint32(header[:]) >> 8) {
		_, _ = io.CopyN(io.Discard, conn, skipSize)
		if _, err := io.ReadFull(conn, header[:]); err != nil || header[3] == headersFrameType {
			return
		}
	}
}

func TestConnection_PermanentProxyOrTLSError_GetsOneAttempt(t *testing.T) {
	proxy := func(status int) *http.Transport {
		server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		return &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: server.Listener.Addr().String()})}
	}
	corruptCertificate := testutil.HTTP1.NewUnstartedServer(t, func(int64, http.ResponseWriter, *http.Request) {})
	corruptCertificate.StartTLS()
	corruptCertificate.TLS.Certificates[0].Certificate = [][]byte{[]byte("not a certificate")}
	onlyHTTP1 := startTCPServer(t, func(conn net.Conn) {
		// If the connection fails before its first stream opens, net/http hides the cause.
		skipToHeadersFrame(conn)
		fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	for name, c := range map[string]struct {
		base     *http.Transport
		url      string
		attempts int
	}{
		"a proxy's 403":                     {proxy(403), "https://api.test", 1},
		"a proxy's 407":                     {proxy(407), "https://api.test", 1},
		"but not a proxy's 503":             {proxy(503), "https://api.test", 6},
		"a certificate that does not parse": {&http.Transport{}, corruptCertificate.URL, 1},
		"no TLS version to offer":           {&http.Transport{TLSClientConfig: &tls.Config{MaxVersion: tls.VersionTLS10}}, corruptCertificate.URL, 1},
		"h2c to an HTTP/1 server":           {&http.Transport{Protocols: testutil.HTTP2.ToProtocols()}, "http://" + onlyHTTP1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			attempts, result := countAttempts(c.base, testutil.NewGet(t, c.url))
			require.Error(t, result.Err)
			assert.Equal(t, c.attempts, attempts, result.Err)
		})
	}
}

//nolint:staticcheck // Programs still use both deprecated ways to cancel.
func TestConnection_CanceledThroughBase_GetsOneAttempt(t *testing.T) {
	for _, mechanism := range []string{"CancelRequest", "Request.Cancel"} {
		t.Run(mechanism, func(t *testing.T) {
			arrived, cancel := make(chan struct{}, 10), make(chan struct{})
			server := testutil.HTTP1.StartServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
				arrived <- struct{}{}
				<-r.Context().Done()
			})
			req := testutil.NewGet(t, server.URL)
			req.Cancel = cancel
			go func() {
				<-arrived
				if mechanism == "CancelRequest" {
					server.Base.CancelRequest(req)
				} else {
					close(cancel)
				}
			}()
			attempts, result := countAttempts(server.Base, req)
			assert.EqualError(t, result.Err, "net/http: request canceled")
			assert.Equal(t, 1, attempts)
		})
	}
}

func TestConnection_Error_KeepsTimeoutAndTemporary(t *testing.T) {
	for _, failure := range []error{&net.DNSError{IsTemporary: true}, &net.OpError{Op: "read", Err: io.EOF}, context.DeadlineExceeded} {
		bare, _ := errors.AsType[*url.Error](testutil.CollectResult(testutil.NewClient(testutil.FailWith(failure)).Get(testutil.MockURL)).Err)
		wrapped, _ := errors.AsType[*url.Error](testutil.CollectResult(retryhttp.Wrap(testutil.NewClient(testutil.FailWith(failure)), testutil.NoBackoff).Get(testutil.MockURL)).Err)
		assert.Implements(t, (*net.Error)(nil), wrapped.Err)
		assert.Equal(t, bare.Temporary(), wrapped.Temporary())
		assert.Equal(t, bare.Timeout(), wrapped.Timeout())
	}
}

func TestConnection_ConcurrentCallersBehindBalancer_AllSucceed(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, p testutil.Protocol) {
		server := startBalancer(t, p, 500, 200, 200)
		server.Base.MaxIdleConnsPerHost = 100
		transport := retryhttp.New(server.Base)
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				for range 20 {
					assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
				}
			})
		}
		callers.Wait()
	})
}
