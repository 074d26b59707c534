package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestGiveUp_AfterResponses_ReturnsTheLastOne(t *testing.T) {
	t.Parallel()
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Request-Id", fmt.Sprint("id-", n))
			w.Header().Set("Trailer", "X-Sum")
			w.WriteHeader(503)
			fmt.Fprintf(w, `{"attempt":%d}`, n)
			w.Header().Set("X-Sum", "7")
		})
		result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), testutil.NewGet(t, server.URL))

		require.NoError(t, errors.Join(result.Err, result.ReadErr))
		assert.Equal(t, 503, result.Code)
		assert.JSONEq(t, `{"attempt":6}`, result.Text)
		assert.Equal(t, "id-6", result.Header.Get("X-Request-Id"))
		assert.Equal(t, "7", result.Trailer.Get("X-Sum"))
		assert.Equal(t, 6, retryhttp.AttemptNumber(result.Request.Context()))
	})
}

func TestCall_CallbackPanics_ClosesTheResponse(t *testing.T) {
	t.Parallel()
	for name, opt := range map[string]retryhttp.Option{
		"RetryIf":    retryhttp.RetryIf(func(retryhttp.Attempt) bool { panic("test panic") }),
		"NotApplied": retryhttp.NotApplied(func(retryhttp.Attempt) bool { panic("test panic") }),
		"Observe":    retryhttp.Observe(func(retryhttp.Event) { panic("test panic") }),
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			body := testutil.NewReadOnceBody("x")
			assert.Panics(t, func() {
				testutil.SendRequest(retryhttp.New(testutil.RespondWithBody(500, body), opt), testutil.NewRequest(t.Context(), "POST", testutil.MockURL, strings.NewReader("pay")))
			})
			assert.EqualValues(t, 1, body.CloseCount.Load())
		})
	}
}

func TestGiveUp_DeadlinePassesDuringRetry_ReturnsEarlierResponseOnlyForReads(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET", "PUT"} {
		for _, usesClientTimeout := range []bool{false, true} {
			t.Run(fmt.Sprint(method, ", Client.Timeout ", usesClientTimeout), func(t *testing.T) {
				testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
					server := protocol.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
						time.Sleep(6 * time.Second)
						http.Error(w, "query failed", 500)
					})
					client := retryhttp.Wrap(testutil.NewClient(server.Base))
					ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
					defer cancel()
					if usesClientTimeout {
						ctx = t.Context()
						client.Timeout = 10 * time.Second
					}
					result := testutil.CollectResult(client.Do(testutil.NewRequest(ctx, method, testutil.MockURL, nil)))
					if method == "PUT" {
						assert.ErrorIs(t, result.Err, context.DeadlineExceeded)
						return
					}
					require.NoError(t, errors.Join(result.Err, result.ReadErr))
					assert.Equal(t, 500, result.Code)
					assert.Equal(t, "query failed\n", result.Text)
				})
			})
		}
	}
}
