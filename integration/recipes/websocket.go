package recipes

import (
	"context"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/retryhttp/retryhttp"
)

var handshakes = retryhttp.Wrap(nil, retryhttp.AttemptTimeout(10*time.Second))

// DialWebSocket retries the opening handshake.
func DialWebSocket(ctx context.Context, url string) (*websocket.Conn, *http.Response, error) {
	return websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: handshakes})
}
