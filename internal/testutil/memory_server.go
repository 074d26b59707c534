package testutil

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// connBufferSize limits the unread bytes in each direction of a MemoryServer
// connection, so that a peer that stops reading blocks the writer.
const connBufferSize = 16 << 10

// A MemoryServer is a net/http server on the in-memory network of
// [httptest.NewTestServer]. It must be started inside a synctest bubble.
type MemoryServer struct {
	// Base sends requests for any http:// URL to the server.
	Base         *http.Transport
	RequestCount atomic.Int64
	DialCount    atomic.Int64

	droppedConnCount atomic.Int64 // connections up to this number discard writes
}

// StartMemoryServer starts a server that runs until the test ends.
func (p Protocol) StartMemoryServer(t *testing.T, handler Handler) *MemoryServer {
	server := new(MemoryServer)
	testServer := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler(server.RequestCount.Add(1), w, r)
	}))
	t.Cleanup(func() {
		testServer.CloseClientConnections()
		time.Sleep(time.Hour) // virtual time, for sleeping handlers and lingering closes
	})
	testServer.Config.Protocols = p.ToProtocols()
	testServer.Config.ErrorLog = log.New(io.Discard, "", 0)
	testServer.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, serverConnKey{}, conn)
	}

	testTransport, _ := testServer.Client().Transport.(*http.Transport)
	server.Base = &http.Transport{Protocols: p.ToProtocols()}
	server.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := testTransport.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		limitBuffers(conn)
		return &droppableConn{Conn: conn, server: server, number: server.DialCount.Add(1)}, nil
	}
	t.Cleanup(server.Base.CloseIdleConnections)
	return server
}

// DropWrites makes the existing connections discard all that the client writes,
// as a firewall does when it has lost their state. New connections work.
func (s *MemoryServer) DropWrites() { s.droppedConnCount.Store(s.DialCount.Load()) }

// GetServerConn returns the connection on which a MemoryServer received r.
func GetServerConn(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(serverConnKey{}).(net.Conn)
	return conn
}

// ForEachProtocolInVirtualTime runs test in a synctest bubble for each protocol.
func ForEachProtocolInVirtualTime(t *testing.T, test func(*testing.T, Protocol)) {
	t.Helper()
	ForEachProtocol(t, func(t *testing.T, p Protocol) {
		synctest.Test(t, func(t *testing.T) { test(t, p) })
	})
}

type serverConnKey struct{}

// limitBuffers sets the buffer size at both ends of conn, before the first write. The
// type of the in-memory connection is internal to the standard library.
func limitBuffers(conn net.Conn) {
	clientEnd := reflect.ValueOf(conn)
	serverEnd := clientEnd.MethodByName("Peer").Call(nil)[0]
	for _, end := range []reflect.Value{clientEnd, serverEnd} {
		buffered, _ := reflect.TypeAssert[interface{ SetReadBufferSize(int) }](end)
		buffered.SetReadBufferSize(connBufferSize)
	}
}

type droppableConn struct {
	net.Conn
	server *MemoryServer
	number int64 // counted from 1, in dial order
}

func (c *droppableConn) Write(p []byte) (int, error) {
	if c.number <= c.server.droppedConnCount.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
