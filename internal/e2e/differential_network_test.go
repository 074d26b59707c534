package e2e_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/testutil"
)

// differentialDelay is how long the slow faults take.
const differentialDelay = 2 * time.Second

// A differentialFault affects the first send of a call.
type differentialFault string

const (
	noFault differentialFault = "none"

	// These affect an idle connection.
	faultCloseIdleConnection   differentialFault = "idle connection closed"
	faultBreakIdleConnection   differentialFault = "idle connection fails writes"
	faultDropIdleConnection    differentialFault = "idle connection closed as the request is sent"
	faultShutDownBeforeRequest differentialFault = "graceful shutdown as the request is sent"

	// These come before the server applies the request.
	faultRefuseConnection      differentialFault = "connection refused"
	faultAbortBeforeApply      differentialFault = "abort before applying"
	faultRespondNotFound       differentialFault = "404"
	faultRespondRateLimited    differentialFault = "429"
	faultRespondUnavailable    differentialFault = "503"
	faultSendInterimResponses  differentialFault = "interim responses"
	faultShutDownDuringRequest differentialFault = "graceful shutdown during the request"

	// These come after it.
	faultAbortAfterApply   differentialFault = "abort after applying"
	faultRespondBadGateway differentialFault = "502"
	faultDelayResponse     differentialFault = "slow response"
	faultPauseResponseBody differentialFault = "slow body"
	faultCutResponseBody   differentialFault = "cut body"
)

var differentialFaults = []differentialFault{
	noFault, noFault, faultCloseIdleConnection, faultBreakIdleConnection, faultDropIdleConnection, faultShutDownBeforeRequest,
	faultRefuseConnection, faultAbortBeforeApply, faultRespondNotFound, faultRespondRateLimited, faultRespondUnavailable, faultSendInterimResponses,
	faultShutDownDuringRequest, faultAbortAfterApply, faultRespondBadGateway, faultDelayResponse, faultPauseResponseBody, faultCutResponseBody, faultCutResponseBody,
}

func (f differentialFault) affectsIdleConnection() bool {
	return f == faultCloseIdleConnection || f == faultBreakIdleConnection || f == faultDropIdleConnection || f == faultShutDownBeforeRequest
}

// A differentialNetwork is the server, the CONNECT proxy and the base transport of one run.
type differentialNetwork struct {
	t        *testing.T
	scenario *differentialScenario
	base     *http.Transport
	proxy    *httptest.Server

	server        atomic.Pointer[httptest.Server] // replaced by a graceful shutdown
	lastConn      atomic.Pointer[faultyConn]
	refusesDial   atomic.Bool // the next dial fails
	arrivalCounts [callsPerScenario]atomic.Int64
	appliedCounts [callsPerScenario]atomic.Int64
}

func newDifferentialNetwork(t *testing.T, scenario *differentialScenario) *differentialNetwork {
	n := &differentialNetwork{t: t, scenario: scenario}
	n.server.Store(n.startServer())
	n.base = &http.Transport{DialContext: n.dialConn, Protocols: n.getProtocols()}
	n.base.TLSClientConfig = &tls.Config{InsecureSkipVerify: true, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if scenario.usesProxy {
		n.proxy = httptest.NewTestServer(t, http.HandlerFunc(n.serveTunnel))
		n.base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test"})
	}
	t.Cleanup(func() {
		time.Sleep(time.Minute) // lets handlers and shutdowns end
		n.base.CloseIdleConnections()
	})
	return n
}

func (n *differentialNetwork) getProtocols() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!n.scenario.usesHTTP2)
	protocols.SetHTTP2(n.scenario.usesHTTP2 && n.scenario.usesTLS)
	protocols.SetUnencryptedHTTP2(n.scenario.usesHTTP2 && !n.scenario.usesTLS)
	return protocols
}

func (n *differentialNetwork) startServer() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("/calls/{index}", n.serveCall)
	mux.HandleFunc("/redirects/{index}", n.serveRedirect)
	mux.HandleFunc("/ping", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewTestServer(n.t, mux)
	server.EnableHTTP2 = n.scenario.usesHTTP2
	server.Config.Protocols = n.getProtocols()
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Client() // starts the server
	return server
}

// restartServer sends new connections to a new server, and begins a graceful shutdown of the old one.
func (n *differentialNetwork) restartServer() {
	old := n.server.Swap(n.startServer())
	go func() { _ = old.Config.Shutdown(context.Background()) }()
	time.Sleep(time.Millisecond)
}

// dialInMemory returns a connection to the TLS or plain listener of server, with no handshake made.
func dialInMemory(server *httptest.Server, usesTLS bool) net.Conn {
	transport := server.Client().Transport.(*http.Transport)
	if usesTLS {
		conn, _ := transport.DialTLSContext(context.Background(), "tcp", "")
		return conn.(*tls.Conn).NetConn()
	}
	conn, _ := transport.DialContext(context.Background(), "tcp", "")
	return conn
}

func (n *differentialNetwork) dialConn(context.Context, string, string) (net.Conn, error) {
	refused := n.refusesDial.Swap(false)
	if refused {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	conn := &faultyConn{resumeReads: make(chan struct{})}
	if n.proxy != nil {
		conn.Conn = dialInMemory(n.proxy, false)
	} else {
		conn.Conn = dialInMemory(n.server.Load(), n.scenario.usesTLS)
	}
	n.lastConn.Store(conn)
	return conn, nil
}

func (n *differentialNetwork) serveTunnel(w http.ResponseWriter, r *http.Request) {
	assert.Equal(n.t, "CONNECT", r.Method)
	client, _, err := http.NewResponseController(w).Hijack()
	if !assert.NoError(n.t, err) {
		return
	}
	origin := dialInMemory(n.server.Load(), true)
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(origin, client)
		_ = origin.Close()
	}()
	_, _ = io.Copy(client, origin)
	_ = client.Close()
}

// prepareConnections gives both runs the same connection pool before call, whatever the
// earlier calls did, and then applies the call's fault if it is one of the network.
func (n *differentialNetwork) prepareConnections(call differentialCall) {
	n.base.CloseIdleConnections()
	n.refusesDial.Store(false)
	synctest.Wait()
	if call.reusesConnection && call.fault != faultRefuseConnection {
		if n.scenario.hasOption(changesOrigin) {
			n.openIdleConnection("backup.test")
		}
		n.openIdleConnection("api.test")
	}
	switch call.fault {
	case faultRefuseConnection:
		n.refusesDial.Store(true)
	case faultCloseIdleConnection:
		n.server.Load().CloseClientConnections()
	case faultBreakIdleConnection:
		n.lastConn.Load().failsWrites.Store(true)
	case faultDropIdleConnection:
		n.lastConn.Load().holdsReads.Store(true)
		n.server.Load().CloseClientConnections()
	case faultShutDownBeforeRequest:
		n.lastConn.Load().holdsReads.Store(true)
		n.restartServer()
	}
	synctest.Wait()
}

func (n *differentialNetwork) openIdleConnection(host string) {
	require.Equal(n.t, 200, testutil.SendRequest(n.base, testutil.NewGet(n.t, n.scenario.getOrigin(host)+"/ping")).Code)
	synctest.Wait()
}

// A faultyConn is the client's end of a connection.
type faultyConn struct {
	net.Conn
	failsWrites atomic.Bool
	// holdsReads withholds what the peer sends until just after the next Write, which reports
	// no error. A FIN or a GOAWAY then crosses the request, with no race.
	holdsReads  atomic.Bool
	resumeOnce  sync.Once
	resumeReads chan struct{}
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.holdsReads.Load() {
		<-c.resumeReads
	}
	return n, err
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.failsWrites.Load() {
		return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
	}
	n, err := c.Conn.Write(p)
	if c.holdsReads.Load() {
		time.AfterFunc(time.Millisecond, c.releaseReads)
		return len(p), nil
	}
	return n, err
}

func (c *faultyConn) Close() error {
	c.releaseReads()
	return c.Conn.Close()
}

func (c *faultyConn) releaseReads() { c.resumeOnce.Do(func() { close(c.resumeReads) }) }

func (n *differentialNetwork) serveRedirect(w http.ResponseWriter, r *http.Request) {
	callIndex, _ := strconv.Atoi(r.PathValue("index"))
	status := n.scenario.calls[callIndex].redirectStatus
	_, err := io.Copy(io.Discard, r.Body)
	if err == nil && status == http.StatusSeeOther {
		n.appliedCounts[callIndex].Add(1) // a 303 points to the result of an applied request
	}
	http.Redirect(w, r, fmt.Sprint("/calls/", callIndex), status)
}

func (n *differentialNetwork) serveCall(w http.ResponseWriter, r *http.Request) {
	callIndex, _ := strconv.Atoi(r.PathValue("index"))
	call := n.scenario.calls[callIndex]
	fault := noFault
	if n.arrivalCounts[callIndex].Add(1) == 1 {
		fault = call.fault
	}
	switch fault {
	case faultAbortBeforeApply:
		panic(http.ErrAbortHandler)
	case faultRespondRateLimited:
		w.Header().Set("Retry-After", "3")
		http.Error(w, "rate limited", http.StatusTooManyRequests)
		return
	case faultRespondUnavailable:
		http.Error(w, "unavailable", http.StatusServiceUnavailable)
		return
	case faultSendInterimResponses:
		w.WriteHeader(http.StatusProcessing)
		w.WriteHeader(http.StatusEarlyHints)
	case faultShutDownDuringRequest:
		n.restartServer()
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if fault == faultRespondNotFound {
		http.NotFound(w, r)
		return
	}
	if call.redirectStatus != http.StatusSeeOther {
		assert.True(n.t, string(body) == n.scenario.getRequestBody(callIndex), "wrong request body: %v, call %+v", n.scenario, call)
		n.appliedCounts[callIndex].Add(1)
	}
	switch fault {
	case faultAbortAfterApply:
		panic(http.ErrAbortHandler)
	case faultRespondBadGateway:
		http.Error(w, "bad gateway", http.StatusBadGateway)
		return
	case faultDelayResponse:
		time.Sleep(differentialDelay)
	case faultPauseResponseBody:
		w = &pausingWriter{ResponseWriter: w}
	case faultCutResponseBody:
		w = &truncatingWriter{w, call.responseSize / 2}
	}
	n.writeResponse(w, r, callIndex)
}

func (n *differentialNetwork) writeResponse(w http.ResponseWriter, r *http.Request, callIndex int) {
	call, content := n.scenario.calls[callIndex], n.scenario.getResponseContent(callIndex)
	// Comparing the responses' headers then compares the requests too.
	w.Header().Set("Request-Summary", fmt.Sprint(r.Method, r.Proto, r.ContentLength, r.Trailer, r.Header["Accept-Encoding"], r.Header["Signature"]))
	w.Header().Set("Content-Type", "application/octet-stream")
	maps.Copy(w.Header(), testutil.NewHeader(call.validator...))
	switch {
	case call.responseFraming == "length":
		serveContent(w, r, content)
	case call.responseFraming == "gzip" && r.Header.Get("Accept-Encoding") == "gzip":
		w.Header().Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
		_, _ = io.WriteString(compressor, content)
		_ = compressor.Close()
	case call.responseFraming == "trailer":
		w.Header().Set("Trailer", "Response-Checksum")
		_, _ = io.WriteString(w, content)
		w.Header().Set("Response-Checksum", "7")
	default:
		testutil.FlushResponse(w)
		_, _ = io.WriteString(w, content)
	}
}

// A pausingWriter pauses for differentialDelay in the middle of its first Write.
type pausingWriter struct {
	http.ResponseWriter
	hasPaused bool
}

func (w *pausingWriter) Write(p []byte) (int, error) {
	if w.hasPaused {
		return w.ResponseWriter.Write(p)
	}
	w.hasPaused = true
	firstCount, _ := w.ResponseWriter.Write(p[:len(p)/2])
	testutil.FlushResponse(w.ResponseWriter)
	time.Sleep(differentialDelay)
	secondCount, err := w.ResponseWriter.Write(p[firstCount:])
	return firstCount + secondCount, err
}
