package relay_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/internal/relay"
)

func TestReplyIsCutOnlyPastTheLimit(t *testing.T) {
	content := strings.Repeat("x", 100_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, content)
	}))
	defer server.Close()
	for limit, expected := range map[int]error{50_000: io.ErrUnexpectedEOF, 200_000: nil} {
		addr := relay.Start(t, server.Listener.Addr().String(), func() (_, replies relay.Filter) {
			return nil, relay.CutAfter(limit)
		})
		resp, err := server.Client().Get("http://" + addr)
		require.NoError(t, err)
		body, err := io.ReadAll(resp.Body)
		assert.Equal(t, expected, err)
		assert.InDelta(t, min(limit, len(content)), len(body), 1000, "less the headers and framing")
	}
}
