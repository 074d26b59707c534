package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestCancellation_AnyPhase_EndsTheCallAtOnce(t *testing.T) {
	t.Parallel()
	cause := errors.New("shutting down")
	returnCause := func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, context.Cause(req.Context())
	}
	for name, step := range map[string]testutil.RoundTripFunc{
		"in flight":                 testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)),
		"in flight, as over HTTP/1": returnCause,
		"in a wait":                 testutil.RespondWithStatus(503),
		"in a wait after an error":  testutil.FailWith(io.EOF),
		"in a drain": func(req *http.Request) (*http.Response, error) {
			return testutil.RespondWithBody(503, testutil.NewStalledBody())(req)
		},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(50*time.Millisecond, func() { cancel(cause) })
			base := testutil.NewScript(step)
			result := testutil.SendRequest(retryhttp.New(base, testutil.UseConstantBackoff(10*time.Second)), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))

			assert.ErrorIs(t, result.Err, context.Canceled)
			assert.Equal(t, 50*time.Millisecond, time.Since(base.StartTime))
			assert.Equal(t, 1, base.CountSends())
			if name != "in flight" {
				assert.ErrorIs(t, result.Err, cause)
			}
		})
	}
	testutil.RunVirtual(t, "before the call", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for _, replayable := range []bool{false, true} {
			base, body := testutil.NewScript(testutil.RespondWithStatus(200)), testutil.NewReadOnceBody("x")
			req := testutil.NewRequest(ctx, "PUT", testutil.MockURL, body)
			if replayable {
				req.GetBody = func() (io.ReadCloser, error) { return testutil.NewReadOnceBody("x"), nil }
			}
			assert.ErrorIs(t, testutil.SendRequest(retryhttp.New(base), req).Err, context.Canceled)
			assert.Zero(t, base.CountSends())
			assert.EqualValues(t, 1, body.CloseCount.Load())
		}
	})
	testutil.RunVirtual(t, "through Request.Cancel", func(t *testing.T) {
		cancel, req, base := make(chan struct{}), testutil.NewGet(t, testutil.MockURL), testutil.NewScript(testutil.RespondWithStatus(503))
		req.Cancel = cancel //nolint:staticcheck // Client.Timeout still uses Cancel.
		time.AfterFunc(50*time.Millisecond, func() { close(cancel) })
		assert.ErrorIs(t, testutil.SendRequest(retryhttp.New(base, testutil.UseConstantBackoff(10*time.Second)), req).Err, context.Canceled)
		assert.Equal(t, 50*time.Millisecond, time.Since(base.StartTime))
	})
}

func TestClientTimeout_Expires_ReportsATimeout(t *testing.T) {
	t.Parallel()
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		base := testutil.NewScript(server.Base.RoundTrip)
		client := retryhttp.Wrap(&http.Client{Transport: base, Timeout: 5 * time.Millisecond}, testutil.NoBackoff, retryhttp.Budget(false))
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() {
				for range 30 {
					timeout, ok := errors.AsType[net.Error](testutil.CollectResult(client.Get(server.URL)).Err)
					assert.True(t, ok && timeout.Timeout(), "%v", timeout)
				}
			})
		}
		calls.Wait()
		for _, req := range base.Requests {
			assert.Equal(t, 1, retryhttp.AttemptNumber(req.Context()))
		}
	})
}
