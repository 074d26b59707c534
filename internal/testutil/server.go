package testutil

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// A Server is an HTTP server on loopback, with a base transport for its protocol.
type Server struct {
	*httptest.Server
	Base         *http.Transport
	RequestCount atomic.Int64
}

// A Handler serves a request, and is given its number, counted from 1.
type Handler func(n int64, w http.ResponseWriter, r *http.Request)

// A Protocol is an HTTP version, used without TLS.
type Protocol string

// The protocols that [ForEachProtocol] covers.
const (
	HTTP1 Protocol = "HTTP1"
	HTTP2 Protocol = "HTTP2"
)

// ForEachProtocol runs test as a subtest for each protocol.
func ForEachProtocol(t *testing.T, test func(*testing.T, Protocol)) {
	t.Helper()
	for _, p := range []Protocol{HTTP1, HTTP2} {
		t.Run(string(p), func(t *testing.T) { test(t, p) })
	}
}

// ToProtocols returns the set that holds only p.
func (p Protocol) ToProtocols() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(p == HTTP1)
	protocols.SetUnencryptedHTTP2(p == HTTP2)
	return &protocols
}

// NewUnstartedServer returns a server that is stopped when the test ends.
func (p Protocol) NewUnstartedServer(t *testing.T, h Handler) *Server {
	s := &Server{Base: &http.Transport{Protocols: p.ToProtocols()}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h(s.RequestCount.Add(1), w, r)
	}))
	s.Config.Protocols = p.ToProtocols()
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Stop)
	return s
}

// StartServer starts a server that runs until the test ends.
func (p Protocol) StartServer(t *testing.T, h Handler) *Server {
	s := p.NewUnstartedServer(t, h)
	s.Start()
	return s
}

// Stop closes the server and all its connections. It may be called more than once.
func (s *Server) Stop() {
	s.Base.CloseIdleConnections()
	s.CloseClientConnections()
	s.Close()
}

// FlushResponse sends what has been written to w.
func FlushResponse(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

// CountNewConns returns an [http.Server.ConnState] hook that adds each new connection to connCount.
func CountNewConns(connCount *atomic.Int64) func(net.Conn, http.ConnState) {
	return func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connCount.Add(1)
		}
	}
}
