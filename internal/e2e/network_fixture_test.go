package e2e_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// startTCPServer passes each connection on loopback to serve, and then closes it.
func startTCPServer(t *testing.T, serve func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			running.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func resetConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // over HTTP/2, a reset of the stream
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// countAttempts counts the calls to base that one request takes.
func countAttempts(base http.RoundTripper, req *http.Request) (int, testutil.Result) {
	counted := testutil.NewScript(base.RoundTrip)
	result := testutil.SendRequest(retryhttp.New(counted, testutil.NoBackoff), req)
	return counted.CountSends(), result
}

const (
	frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7
	flagEndStream, flagAck, flagEndHeaders                          = 1, 1, 4
)

func writeFrame(w io.Writer, kind, flags byte, stream uint32, payload ...byte) {
	header := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream)
	_, _ = w.Write(append(header, payload...))
}

// startFrameServer implements enough HTTP/2 to read whole requests, and to respond to them
// with any frames. It closes the connection when respond returns false.
func startFrameServer(t *testing.T, respond func(conn net.Conn, stream uint32, body string) bool) (url string) {
	return "http://" + startTCPServer(t, func(conn net.Conn) {
		const prefaceLength = 24
		_, _ = io.CopyN(io.Discard, conn, prefaceLength)
		writeFrame(conn, frameSettings, 0, 0)
		var header [9]byte
		for body := ""; ; {
			if _, err := io.ReadFull(conn, header[:]); err != nil {
				return
			}
			payload, _ := io.ReadAll(io.LimitReader(conn, int64(binary.BigEndian.Uint32(header[:])>>8)))
			kind, flags, stream := header[3], header[4], binary.BigEndian.Uint32(header[5:])
			if kind == frameData {
				body += string(payload)
			}
			if kind == frameSettings && flags&flagAck == 0 {
				writeFrame(conn, frameSettings, flagAck, 0)
			} else if kind <= frameHeaders && flags&flagEndStream != 0 {
				if !respond(conn, stream, body) {
					return
				}
				body = ""
			}
		}
	})
}
