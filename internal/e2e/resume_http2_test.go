package e2e_test

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestResume_HTTP2ProtocolErrorReset_IsRetriedOrResumed(t *testing.T) {
	t.Parallel()
	// In HPACK: status 200, and the static name "etag" with the literal value "1".
	headerBlock := []byte{0x88, 0x0f, 0x13, 1, '1'}
	for name, prefix := range map[string]string{"before the response": "", "during the body": "wh"} {
		t.Run(name, func(t *testing.T) {
			var requestCount atomic.Int64
			url := startFrameServer(t, func(conn net.Conn, stream uint32, _ string) bool {
				if requestCount.Add(1) > 1 {
					writeFrame(conn, frameHeaders, flagEndHeaders, stream, headerBlock...)
					writeFrame(conn, frameData, flagEndStream, stream, []byte("whole")...)
					return true
				}
				if prefix != "" {
					writeFrame(conn, frameHeaders, flagEndHeaders, stream, headerBlock...)
					writeFrame(conn, frameData, 0, stream, []byte(prefix)...)
				}
				writeFrame(conn, frameReset, 0, stream, 0, 0, 0, 1)
				return true
			})
			var body io.Reader
			if prefix == "" {
				body = testutil.NewReadOnceBody("x") // prevents the retry inside net/http
			}
			transport := retryhttp.New(&http.Transport{Protocols: testutil.HTTP2.ToProtocols()}, testutil.NoBackoff)
			assertDownloaded(t, "whole", testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "GET", url, body)))
		})
	}
}
