package recipes_test

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

// proxyTo starts the proxy. Its Client does not retry.
func proxyTo(t *testing.T, backend *server) *httptest.Server {
	target, err := url.Parse(backend.URL)
	require.NoError(t, err)
	proxy := recipes.ReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// On a busy machine, the recipe's two seconds could pass between attempts.
		proxy.ServeHTTP(w, r.WithContext(retryhttp.WithPolicy(r.Context(), retryhttp.MaxElapsed(30*time.Second))))
	}))
	t.Cleanup(front.Close)
	return front
}

func TestProxy(t *testing.T) {
	ok := reply(200, "done")
	for _, tc := range []struct {
		name, method     string
		size             int
		replies          []http.HandlerFunc
		status, requests int
	}{
		{"hides failures of a GET", "GET", 0, []http.HandlerFunc{drop, reply(502, ""), ok}, 200, 3},
		{"replays an upload", "PUT", 500_000, []http.HandlerFunc{drop, reply(500, ""), ok}, 200, 3},
		{"repeats a refused POST", "POST", 10, []http.HandlerFunc{reply(429, ""), ok}, 200, 2},
		{"does not repeat a POST whose reply was lost", "POST", 10, []http.HandlerFunc{drop, ok}, 502, 1},
		{"does not repeat a POST after a plain 503", "POST", 10, []http.HandlerFunc{reply(503, ""), ok}, 503, 1},
		{"sends an upload past the limit once", "PUT", 2 << 20, []http.HandlerFunc{reply(500, ""), ok}, 500, 1},
		{"passes on a lasting failure", "GET", 0, []http.HandlerFunc{reply(500, "")}, 500, 3},
		{"passes on a long Retry-After", "GET", 0, []http.HandlerFunc{reply(429, "", "Retry-After: 60")}, 429, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			backend := serve(t, tc.replies...)
			front := proxyTo(t, backend)
			upload := string(newRandomBytes(tc.size))

			status, _, err := send(newFastContext(t), front.Client(), tc.method, front.URL, strings.NewReader(upload))

			require.NoError(t, err)
			assert.Equal(t, tc.status, status)
			assert.Equal(t, tc.requests, backend.count())
			for i, body := range backend.bodies() {
				assert.True(t, body == upload, "body of attempt %d", i+1)
			}
		})
	}
}

func TestProxyFinishesADownloadThatTheBackendCut(t *testing.T) {
	content := newRandomBytes(1 << 20)
	file := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
	backend := serve(t, cut(300_000, file), file)
	front := proxyTo(t, backend)

	_, actual, err := send(newFastContext(t), front.Client(), "GET", front.URL, nil)

	require.NoError(t, err)
	assert.True(t, actual == string(content))
	assert.Equal(t, []string{"", "bytes=294912-"}, backend.headers("Range"))
}

func TestProxyStreamsAnUnfinishedResponse(t *testing.T) {
	backend := serve(t, reply(503, ""), func(w http.ResponseWriter, r *http.Request) {
		flush(w, "data: one\n")
		hang(w, r)
	})
	front := proxyTo(t, backend)
	req, err := http.NewRequestWithContext(newFastContext(t), "GET", front.URL, nil)
	require.NoError(t, err)

	resp, err := front.Client().Do(req)

	require.NoError(t, err)
	defer resp.Body.Close()
	line, err := bufio.NewReader(resp.Body).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "data: one\n", line)
	assert.Equal(t, 2, backend.count())
}

func TestProxyRetriesAnUpgrade(t *testing.T) {
	backend := serve(t, reply(503, ""), echoOnce)
	front := proxyTo(t, backend)

	conn, _, err := websocket.Dial(newFastContext(t), front.URL, &websocket.DialOptions{HTTPClient: front.Client()})

	require.NoError(t, err)
	assertEchoes(t, conn)
	assert.Equal(t, 2, backend.count())
}
