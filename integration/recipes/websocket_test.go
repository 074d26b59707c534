package recipes_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

func echoOnce(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	if kind, data, err := conn.Read(r.Context()); err == nil {
		_ = conn.Write(r.Context(), kind, data)
	}
	_ = conn.Close(websocket.StatusNormalClosure, "")
}

func assertEchoes(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	ctx := newFastContext(t)
	require.NoError(t, conn.Write(ctx, websocket.MessageText, []byte("ping")))
	_, data, err := conn.Read(ctx)
	require.NoError(t, err)
	assert.Equal(t, "ping", string(data))
	_, _, err = conn.Read(ctx)
	assert.Equal(t, websocket.StatusNormalClosure, websocket.CloseStatus(err))
}

func TestWebSocketHandshakeIsRetried(t *testing.T) {
	s := serve(t, drop, reply(502, ""), echoOnce)

	conn, _, err := recipes.DialWebSocket(newFastContext(t), s.URL)

	require.NoError(t, err)
	assertEchoes(t, conn)
	assert.Equal(t, 3, s.count())
}

func TestWebSocketOutlivesTheAttemptTimeout(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	s := serve(t, hang, echoOnce)

	conn, _, err := recipes.DialWebSocket(newFastContext(t, retryhttp.AttemptTimeout(timeout)), s.URL)

	require.NoError(t, err)
	time.Sleep(timeout + timeout/4)
	assertEchoes(t, conn)
}

func TestWebSocketRefusalKeepsItsResponse(t *testing.T) {
	for status, requests := range map[int]int{401: 1, 503: defaultAttempts} {
		s := serve(t, reply(status, "the reason"))

		_, resp, err := recipes.DialWebSocket(newFastContext(t), s.URL)

		require.Error(t, err)
		require.NotNil(t, resp)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, "the reason", string(body))
		assert.Equal(t, requests, s.count())
	}
}
