package e2e_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestAttemptTimeout_HungRequest_IsRetried(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartMemoryServer(t, func(n int64, _ http.ResponseWriter, r *http.Request) {
			if n == 1 {
				<-r.Context().Done()
			}
		})
		startTime := time.Now()
		client := retryhttp.Wrap(&http.Client{Transport: server.Base, Timeout: 2 * time.Second}, retryhttp.AttemptTimeout(100*ms), testutil.NoBackoff)
		assert.Equal(t, 200, testutil.CollectResult(client.Get(testutil.MockURL)).Code)
		assert.Equal(t, 100*ms, time.Since(startTime))
	})
}

func TestAttemptTimeout_HungWrite_ReportsATimeoutWithoutRetry(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartMemoryServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		err := testutil.SendRequest(retryhttp.New(server.Base, retryhttp.AttemptTimeout(time.Second)), testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil)).Err

		retryErr, ok := errors.AsType[*retryhttp.Error](err)
		require.True(t, ok)
		assert.Equal(t, retryhttp.ReasonNotIdempotent, retryErr.Reason)
		assert.True(t, retryErr.Timeout())
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, context.Canceled)
		assert.EqualValues(t, 1, server.RequestCount.Load())
	})
}

func TestAttemptTimeout_LateResponse_IsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late := testutil.NewReadOnceBody("late")
		unresponsive := func(req *http.Request) (*http.Response, error) {
			time.Sleep(2 * time.Second)
			return testutil.RespondWithBody(200, late)(req)
		}
		base := testutil.NewScript(unresponsive, testutil.RespondWithStatus(200))
		result := testutil.SendRequest(retryhttp.New(base, retryhttp.AttemptTimeout(time.Second)), testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, "body", result.Text)
		assert.EqualValues(t, 1, late.CloseCount.Load())
		assert.Error(t, base.Requests[1].Context().Err(), "the successful attempt's context is released with its body")
	})
}

func TestAttemptTimeout_SlowResponseBody_IsNotInterrupted(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		content := testutil.GenerateRandomBytes(1, 1<<20)
		server := protocol.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			testutil.FlushResponse(w)
			time.Sleep(time.Minute)
			_, _ = io.WriteString(w, content)
		})
		result := testutil.SendRequest(retryhttp.New(server.Base, retryhttp.AttemptTimeout(time.Second)), testutil.NewGet(t, testutil.MockURL))
		assert.NoError(t, result.ReadErr)
		assert.True(t, result.Text == content)
	})
}

func TestAttemptTimeout_Upgrade_IsNotInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testutil.HTTP1.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		})
		transport := retryhttp.New(server.Base, retryhttp.AttemptTimeout(time.Second), retryhttp.StallTimeout(time.Second), retryhttp.HedgeAfter(ms))
		resp, err := transport.RoundTrip(testutil.NewGet(t, testutil.MockURL, "Connection", "Upgrade", "Upgrade", "echo"))
		require.NoError(t, err)
		defer resp.Body.Close()
		time.Sleep(time.Minute)

		writer, ok := resp.Body.(io.Writer)
		require.True(t, ok)
		fmt.Fprint(writer, "ping\n")
		line, _ := bufio.NewReader(resp.Body).ReadString('\n')
		assert.Equal(t, "ping\n", line)
	})
}

func TestAttemptTimeout_UnresponsiveConnection_IsReplaced(t *testing.T) {
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartMemoryServer(t, func(int64, http.ResponseWriter, *http.Request) {})
		base := &testutil.IdleCloser{RoundTripper: server.Base}
		transport := retryhttp.New(base, retryhttp.AttemptTimeout(time.Second))
		require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		server.DropWrites()

		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		assert.EqualValues(t, 2, server.DialCount.Load())
		assert.Zero(t, base.CloseCount, "the pool is not purged")
	})
}

func TestAttempt_CallerHasATrace_ItsHooksRun(t *testing.T) {
	server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(429) })
	var conns atomic.Int64
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { conns.Add(1) }})
	testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), testutil.NewRequest(ctx, "POST", server.URL, nil))
	assert.EqualValues(t, 6, conns.Load())
}

func TestAttempt_ResponseRequestContext_OutlivesTheAttempt(t *testing.T) {
	for name, test := range map[string]struct {
		method string
		base   *testutil.Script
		option retryhttp.Option
	}{
		"a write with no body, retried": {"POST", testutil.NewScript(testutil.RespondWithStatus(429), testutil.RespondWithStatus(200)), testutil.NoBackoff},
		"the same, failed":              {"POST", testutil.NewScript(testutil.RespondWithStatus(400)), nil},
		"given up on":                   {"GET", testutil.NewScript(testutil.RespondWithStatus(500)), retryhttp.AttemptTimeout(time.Hour)},
		"copied below": {"POST", testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			return testutil.RespondWithStatus(200)(req.Clone(req.Context()))
		}), nil},
		"ready to hedge": {"GET", testutil.NewScript(testutil.RespondWithStatus(200)), retryhttp.HedgeAfter(time.Hour)},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			ctx := testutil.SendRequest(retryhttp.New(test.base, test.option), testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil)).Request.Context()
			assert.NoError(t, ctx.Err())
			assert.Equal(t, test.base.CountSends(), retryhttp.AttemptNumber(ctx))
		})
	}
}

func TestAttemptTimeout_BlockedBodyWithGetBody_IsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blocked, _ := io.Pipe()
		req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, &struct {
			io.Reader
			io.Closer
		}{io.MultiReader(strings.NewReader("ag"), blocked), blocked})
		req.GetBody = func() (io.ReadCloser, error) { return testutil.NewReadOnceBody("again"), nil }
		// Like net/http over HTTP/1, this base does not return during a Read.
		assert.Equal(t, "again", testutil.SendRequest(retryhttp.New(testutil.EchoRequestBody(200), retryhttp.AttemptTimeout(time.Second)), req).Text)
	})
}

func TestAttemptTimeout_UploadProgresses_IsNotInterrupted(t *testing.T) {
	content := testutil.GenerateRandomBytes(2, 4<<20)
	for _, kind := range uploadKinds[:2] {
		t.Run(kind.name, func(t *testing.T) {
			testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
				server := protocol.StartMemoryServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
					// The last MiB is read at once, because HTTP/2 buffers that much.
					for range 96 {
						_, _ = io.CopyN(io.Discard, r.Body, 32<<10)
						time.Sleep(100 * time.Millisecond)
					}
					_, _ = io.Copy(io.Discard, r.Body)
				})
				req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, kind.open(t, content))
				assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(server.Base, retryhttp.AttemptTimeout(time.Second)), req).Code)
				assert.EqualValues(t, 1, server.RequestCount.Load())
			})
		})
	}
}

func TestAttemptTimeout_SlowSourceOnLoopback_IsNotInterrupted(t *testing.T) {
	t.Parallel()
	const timeout, partCount = time.Second, 15
	server := testutil.HTTP1.StartServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	source := io.LimitReader(readerFunc(func([]byte) (int, error) {
		time.Sleep(timeout / 10)
		return 1, nil
	}), partCount)
	req := testutil.NewRequest(t.Context(), "POST", server.URL, source)
	assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(server.Base, retryhttp.AttemptTimeout(timeout)), req).Code)
}
