package e2e_test

import (
	"bytes"
	"context"
	"crypto/x509"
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
	"github.com/retryhttp/retryhttp/internal/defaulttransport"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// A limitedListener accepts a connection only while fewer than cap(slots) are open.
type limitedListener struct {
	net.Listener
	slots chan struct{}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	l.slots <- struct{}{}
	return l.Listener.Accept()
}

// holdBursts holds the requests for /warm until size of them have arrived, so that each
// has its own connection. It passes all other requests to handler.
func holdBursts(size int, handler testutil.Handler) testutil.Handler {
	var mu sync.Mutex
	waitingCount := 0
	released := make(chan struct{})
	return func(number int64, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/warm" {
			handler(number, w, r)
			return
		}
		mu.Lock()
		burstReleased := released
		waitingCount++
		if waitingCount%size == 0 {
			close(released)
			released = make(chan struct{})
		}
		mu.Unlock()
		<-burstReleased
	}
}

// fillOverflowPool sends two bursts, as the first to a host uses only the core pool.
func fillOverflowPool(t *testing.T, transport http.RoundTripper, serverURL string, size int) {
	openIdleConnections(t, transport, serverURL, size)
	openIdleConnections(t, transport, serverURL, size)
}

func respondOK(int64, http.ResponseWriter, *http.Request) {}

func TestNilBase_ServerLimitsConnections_FinishesEveryBurst(t *testing.T) {
	server := testutil.HTTP1.NewUnstartedServer(t, func(int64, http.ResponseWriter, *http.Request) { time.Sleep(5 * ms) })
	listener := &limitedListener{server.Listener, make(chan struct{}, 8)}
	server.Listener = listener
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			<-listener.slots
		}
	}
	server.Start()
	transport := retryhttp.New(nil)
	defer transport.CloseIdleConnections()

	// If every 6 requests waited for the overflow pool's idle timeout, 120 would take 5 s.
	for _, burstSize := range []int{32, 32, 120} {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		for _, result := range startCalls(ctx, transport, server.URL, burstSize)() {
			assert.Equal(t, 200, result.Code, result.Err)
		}
		cancel()
	}
}

func TestNilBase_FirewallDropsIdleConnections_LosesNoMoreWritesThanBare(t *testing.T) {
	const burstSize = 64
	var droppedConns sync.Map
	handler := holdBursts(burstSize, func(_ int64, w http.ResponseWriter, r *http.Request) {
		if _, isDropped := droppedConns.Load(r.RemoteAddr); isDropped {
			resetConnection(w)
		}
	})
	server := testutil.HTTP1.StartServer(t, func(number int64, w http.ResponseWriter, r *http.Request) {
		if r.Method == "GET" {
			droppedConns.Store(r.RemoteAddr, true)
		}
		handler(number, w, r)
	})
	transport := retryhttp.New(nil)
	defer transport.CloseIdleConnections()
	fillOverflowPool(t, transport, server.URL, burstSize)
	time.Sleep(300 * ms)

	var lostCount atomic.Int64
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			if testutil.SendRequest(transport, newPost(t.Context(), server.URL)).Err != nil {
				lostCount.Add(1)
			}
		})
	}
	callers.Wait()
	assert.LessOrEqual(t, lostCount.Load(), int64(http.DefaultMaxIdleConnsPerHost))
}

func TestNilBase_ProxySetAfterFirstRequest_IsUsed(t *testing.T) {
	server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "direct") })
	transport := retryhttp.New(nil)
	defer transport.CloseIdleConnections()
	require.Equal(t, "direct", testutil.SendRequest(transport, testutil.NewGet(t, server.URL)).Text)

	previousProxy := defaulttransport.Original.Proxy
	defer func() { defaulttransport.Original.Proxy = previousProxy }()
	for _, name := range []string{"first proxy", "second proxy"} {
		proxy := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
		defaulttransport.Original.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})
		for _, result := range startCalls(t.Context(), transport, server.URL, 8)() {
			assert.Equal(t, name, result.Text)
		}
	}
}

func TestNilBase_HTTP2Burst_UsesOneConnection(t *testing.T) {
	const burstSize = 16
	var dialCount atomic.Int64
	server := testutil.HTTP2.NewUnstartedServer(t, holdBursts(burstSize, respondOK))
	server.Config.ConnState = testutil.CountNewConns(&dialCount)
	server.Start()
	transport := retryhttp.New(defaulttransport.New(&http.Transport{Protocols: testutil.HTTP2.ToProtocols()}))
	defer transport.CloseIdleConnections()

	require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, server.URL)).Code)
	fillOverflowPool(t, transport, server.URL, burstSize)
	assert.EqualValues(t, 1, dialCount.Load())
}

func TestNilBase_RequestBreaksItsConnection_IsSentAtMostThreeTimesAnAttempt(t *testing.T) {
	const burstSize = 100
	for name, heldCount := range map[string]int{"core pool": 0, "overflow pool": 2} {
		t.Run(name, func(t *testing.T) {
			var panicCount atomic.Int64
			var held sync.WaitGroup
			server := testutil.HTTP1.StartServer(t, holdBursts(burstSize, func(_ int64, _ http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/panic" {
					panicCount.Add(1)
					panic(http.ErrAbortHandler)
				}
				held.Done()
				<-r.Context().Done()
			}))
			transport := retryhttp.New(nil, retryhttp.MaxAttempts(1))
			defer transport.CloseIdleConnections()
			fillOverflowPool(t, transport, server.URL, burstSize)
			ctx, cancel := context.WithCancel(t.Context())
			held.Add(heldCount)
			defer startCalls(ctx, transport, server.URL+"/hold", heldCount)()
			defer cancel()
			held.Wait()

			require.Error(t, testutil.SendRequest(transport, testutil.NewGet(t, server.URL+"/panic")).Err)
			assert.LessOrEqual(t, panicCount.Load(), int64(3))
		})
	}
}

func TestNilBase_FirstAddressFailsHandshake_RetriesSecond(t *testing.T) {
	stall := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	for name, c := range map[string]struct {
		serve                            func(net.Conn)
		handshakeTimeout, attemptTimeout time.Duration
	}{
		"closes":                           {serve: func(net.Conn) {}},
		"stalls until TLSHandshakeTimeout": {serve: stall, handshakeTimeout: 300 * ms},
		"stalls until AttemptTimeout":      {serve: stall, attemptTimeout: 300 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			var brokenDialCount atomic.Int64
			_, port, _ := net.SplitHostPort(startTCPServer(t, func(conn net.Conn) {
				brokenDialCount.Add(1)
				c.serve(conn)
			}))
			working := newServerOnSecondAddress(t, port)
			working.StartTLS()
			stubResolver(t, [4]byte{127, 0, 0, 1}, [4]byte{127, 0, 0, 2})
			original := &http.Transport{DialContext: new(net.Dialer).DialContext, TLSHandshakeTimeout: c.handshakeTimeout, ForceAttemptHTTP2: true}
			transport := retryhttp.New(defaulttransport.New(original), testutil.NoBackoff, retryhttp.AttemptTimeout(c.attemptTimeout))
			defer transport.CloseIdleConnections()
			original.TLSClientConfig.ServerName = "example.com" // the name in httptest's certificate
			original.TLSClientConfig.RootCAs = x509.NewCertPool()
			original.TLSClientConfig.RootCAs.AddCert(working.Certificate())

			result := testutil.SendRequest(transport, testutil.NewGet(t, "https://two.test:"+port))
			assert.Equal(t, 200, result.Code, result.Err)
			assert.EqualValues(t, 1, brokenDialCount.Load())
		})
	}
}

func TestNilBase_SecondAddressIsMisconfigured_LosesNoCall(t *testing.T) {
	first := testutil.HTTP1.NewUnstartedServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fail" {
			w.WriteHeader(500)
		}
	})
	first.StartTLS()
	_, port, _ := net.SplitHostPort(first.Listener.Addr().String())
	newServerOnSecondAddress(t, port).Start() // without TLS
	stubResolver(t, [4]byte{127, 0, 0, 1}, [4]byte{127, 0, 0, 2})
	original := &http.Transport{DialContext: new(net.Dialer).DialContext, DisableKeepAlives: true, ForceAttemptHTTP2: true}
	transport := retryhttp.New(defaulttransport.New(original), testutil.NoBackoff)
	original.TLSClientConfig.ServerName = "example.com" // the name in httptest's certificate
	original.TLSClientConfig.RootCAs = x509.NewCertPool()
	original.TLSClientConfig.RootCAs.AddCert(first.Certificate())

	const roundCount = 3
	for range roundCount {
		result := testutil.SendRequest(transport, newPost(t.Context(), "https://two.test:"+port+"/fail"))
		assert.Equal(t, 500, result.Code, result.Err)
		result = testutil.SendRequest(transport, newPost(t.Context(), "https://two.test:"+port))
		assert.Equal(t, 200, result.Code, result.Err)
	}
	assert.EqualValues(t, 2*roundCount, first.RequestCount.Load())
}

func TestNilBase_EveryAddressIsMisconfigured_MakesAtMostTwoAttempts(t *testing.T) {
	first := testutil.HTTP1.StartServer(t, respondOK)
	_, port, _ := net.SplitHostPort(first.Listener.Addr().String())
	newServerOnSecondAddress(t, port).Start()
	stubResolver(t, [4]byte{127, 0, 0, 1}, [4]byte{127, 0, 0, 2})
	transport := retryhttp.New(defaulttransport.New(&http.Transport{DialContext: new(net.Dialer).DialContext}), testutil.NoBackoff)

	for range 4 {
		require.Error(t, testutil.SendRequest(transport, testutil.NewGet(t, "https://two.test:"+port)).Err)
	}
	assert.LessOrEqual(t, transport.ReadStats().RetryCount, int64(1))
}

// newServerOnSecondAddress returns an unstarted server that listens on port of 127.0.0.2.
func newServerOnSecondAddress(t *testing.T, port string) *testutil.Server {
	listener, err := net.Listen("tcp", "127.0.0.2:"+port)
	if err != nil {
		t.Skip("this system has only one loopback address")
	}
	server := testutil.HTTP1.NewUnstartedServer(t, respondOK)
	_ = server.Listener.Close()
	server.Listener = listener
	return server
}

func TestNilBase_StaleConnections_DoNotFailCall(t *testing.T) {
	const burst = 50
	var usedConns sync.Map
	handler := holdFirstRequests(burst, func(int64, http.ResponseWriter, *http.Request) {})
	server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		if _, stale := usedConns.LoadOrStore(r.RemoteAddr, true); stale {
			resetConnection(w)
		} else {
			handler(n, w, r)
		}
	})
	transport := retryhttp.New(nil, retryhttp.MaxAttempts(1))
	defer transport.CloseIdleConnections()
	openIdleConnections(t, transport, server.URL, burst)

	assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, server.URL)).Code)
	assert.Equal(t, 200, testutil.SendRequest(transport, newPost(t.Context(), server.URL, "Idempotency-Key", "k")).Code)
}

// stubResolver makes every name resolve to the given IPv4 addresses, in order.
func stubResolver(t *testing.T, addresses ...[4]byte) {
	previousResolver := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = previousResolver })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			buf := make([]byte, 512)
			n, _ := server.Read(buf)
			const lengthAndHeader, typeAndClass, typeA = 2 + 12, 4, 1
			if n < lengthAndHeader {
				return
			}
			nameEnd := lengthAndHeader + bytes.IndexByte(buf[lengthAndHeader:n], 0) + 1
			dnsResponse := []byte{buf[2], buf[3], 0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0} // no error, one question
			dnsResponse = append(dnsResponse, buf[lengthAndHeader:nameEnd+typeAndClass]...)
			for _, address := range addresses {
				if buf[nameEnd+1] == typeA {
					dnsResponse[7]++
					dnsResponse = append(append(dnsResponse, 0xc0, 12, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4), address[:]...)
				}
			}
			_, _ = server.Write(append([]byte{0, byte(len(dnsResponse))}, dnsResponse...))
		}()
		return client, nil
	}}
}

func TestNilBase_FirstAddressReturns503_DialsSecond(t *testing.T) {
	broken := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) })
	_, port, _ := net.SplitHostPort(broken.Listener.Addr().String())
	working := newServerOnSecondAddress(t, port)
	working.Start()
	stubResolver(t, [4]byte{127, 0, 0, 1}, [4]byte{127, 0, 0, 2})
	transport := retryhttp.New(nil, testutil.NoBackoff)
	defer transport.CloseIdleConnections()

	for range 20 {
		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, "http://two.test:"+port)).Code)
	}
	assert.EqualValues(t, 3, broken.RequestCount.Load())
}

func TestNilBase_SecondAddressDropsPackets_DelaysOneDial(t *testing.T) {
	server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			w.WriteHeader(500)
		}
	})
	stubResolver(t, [4]byte{127, 0, 0, 1}, [4]byte{127, 0, 0, 2})
	var dialTimeouts []time.Duration
	transport := retryhttp.New(defaulttransport.New(&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if deadline, _ := ctx.Deadline(); address == "127.0.0.2:80" {
			dialTimeouts = append(dialTimeouts, time.Until(deadline))
			return nil, context.DeadlineExceeded
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}))
	for _, expected := range []int{500, 200, 200, 200} {
		assert.Equal(t, expected, testutil.SendRequest(transport, newPost(t.Context(), "http://two.test")).Code)
	}
	require.Len(t, dialTimeouts, 1)
	assert.LessOrEqual(t, dialTimeouts[0], 300*ms)
}
