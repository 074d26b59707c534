// Package relay is a TCP proxy on loopback, through which the integration tests
// break connections.
package relay

import (
	"context"
	"net"
	"sync"
	"testing"
)

// A Filter sees each piece of data that travels one way on one connection, and
// returns how many of its bytes to pass on. Fewer than all cuts the connection.
// A nil Filter passes everything.
type Filter func(data []byte) int

// CutAfter returns a Filter that passes the first n bytes.
func CutAfter(n int) Filter {
	return func(data []byte) int {
		passed := min(n, len(data))
		n -= passed
		return passed
	}
}

// Start relays connections to target until the test ends, and returns its own
// address. It calls filters once for each connection, never concurrently.
func Start(t testing.TB, target string, filters func() (requests, replies Filter)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			requests, replies := filters()
			running.Go(func() { serve(t.Context(), client, target, requests, replies) })
		}
	})
	return listener.Addr().String()
}

func serve(ctx context.Context, client net.Conn, target string, requests, replies Filter) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var other sync.WaitGroup
	other.Go(func() { forward(server, client, requests) })
	forward(client, server, replies)
	other.Wait()
}

// forward copies until a side fails or the filter cuts, and then closes both.
func forward(to, from net.Conn, filter Filter) {
	defer to.Close()
	defer from.Close()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		passed := n
		if filter != nil {
			passed = filter(buf[:n])
		}
		if _, err := to.Write(buf[:passed]); err != nil || passed < n {
			return
		}
	}
}
