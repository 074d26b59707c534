package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestError_AfterGivingUp_WrapsTheLastFailure(t *testing.T) {
	t.Parallel()
	for failure, timeout := range map[error]bool{
		io.EOF: false, os.ErrDeadlineExceeded: true, fmt.Errorf("a: %w", context.DeadlineExceeded): true,
		retryhttp.RetryAfter(os.ErrDeadlineExceeded, 0): true,
	} {
		err := testutil.CollectResult(retryhttp.Wrap(testutil.NewClient(testutil.FailWith(failure)), testutil.NoBackoff).Get(testutil.MockURL)).Err

		gaveUp, ok := errors.AsType[*retryhttp.Error](err)
		require.True(t, ok)
		assert.Equal(t, 6, gaveUp.Attempts)
		assert.Equal(t, retryhttp.ReasonMaxAttempts, gaveUp.Reason)
		assert.Equal(t, failure, errors.Unwrap(gaveUp))
		assert.Equal(t, timeout, os.IsTimeout(err))
	}
}

func TestError_MalformedResponse_IsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, raw := range []string{"HTTP/1.1 200 OK\r\nSet-Cookie: id=SECRET\x01\r\n\r\n", "HTTP/1.1 200 OK\r\nSECRET\r\n\r\n", "SECRET\r\n\r\n"} {
		server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, raw)
			_ = conn.Close()
		})
		var logged strings.Builder
		result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, retryhttp.Logger(slog.New(slog.NewTextHandler(&logged, nil)))), testutil.NewGet(t, server.URL))
		require.ErrorContains(t, result.Err, "malformed")
		assert.NotContains(t, result.Err.Error()+logged.String(), "SECRET")
	}
}

func TestRetryableError_TransportCouldNotRetry_IsTrue(t *testing.T) {
	t.Parallel()
	reset := func(req *http.Request) (*http.Response, error) {
		_, _ = io.Copy(io.Discard, req.Body)
		return nil, io.EOF
	}
	for name, test := range map[string]struct {
		method    string
		option    retryhttp.Option
		retryable bool
	}{
		"attempts exhausted":       {"PUT", nil, false},
		"a write":                  {"POST", nil, false},
		"retries off":              {"PUT", retryhttp.MaxAttempts(1), true},
		"a body too large to keep": {"PUT", retryhttp.BufferLimit(1), true},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			var gaveUp *retryhttp.Error
			require.ErrorAs(t, testutil.SendRequest(retryhttp.New(testutil.NewScript(reset), test.option), testutil.NewRequest(t.Context(), test.method, testutil.MockURL, testutil.NewReadOnceBody("body"))).Err, &gaveUp)
			assert.Equal(t, test.retryable, gaveUp.RetryableError())
		})
	}
}
