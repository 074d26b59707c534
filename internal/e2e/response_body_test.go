package e2e_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestStallTimeout_SilentBody_IsBreak(t *testing.T) {
	t.Parallel()
	const content = "0123456789"
	handler := func(_ int64, w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", r.Header.Get("Response-ETag"))
		if r.Header.Get("Range") != "" {
			serveContent(w, r, content)
			return
		}
		fmt.Fprint(w, content[:4])
		testutil.FlushResponse(w)
		<-r.Context().Done()
	}
	forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
		transport := retryhttp.New(base, retryhttp.StallTimeout(time.Second), testutil.NoBackoff)
		startTime := time.Now()
		assertDownloaded(t, content, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Response-ETag", contentETag)))
		assert.Equal(t, time.Second, time.Since(startTime))

		withoutValidator := testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.ErrorIs(t, withoutValidator.ReadErr, context.DeadlineExceeded)
	})
}

func TestStallTimeout_SlowCaller_IsNotBreak(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		transport := retryhttp.New(testutil.RespondWithText(200, "0123456789"), retryhttp.StallTimeout(time.Second))
		resp, err := transport.RoundTrip(testutil.NewGet(t, testutil.MockURL))
		require.NoError(t, err)
		_, err = resp.Body.Read(make([]byte, 4))
		require.NoError(t, err)
		time.Sleep(time.Hour)
		assertDownloaded(t, "456789", testutil.CollectResult(resp, nil))
	})
}

func TestStallTimeout_DeadHTTP2Connection_ResumesOnNewConnection(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server := testutil.HTTP2.StartMemoryServer(t, func(requestNumber int64, w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", contentETag)
			if requestNumber > 1 {
				serveContent(w, r, "whole")
				return
			}
			testutil.FlushResponse(w)
			<-r.Context().Done()
		})
		resp, err := retryhttp.New(server.Base, retryhttp.StallTimeout(time.Second)).RoundTrip(testutil.NewGet(t, testutil.MockURL))
		server.DropWrites()
		assertDownloaded(t, "whole", testutil.CollectResult(resp, err))
	})
}

// bufferFillingReader takes a microsecond for each byte of the buffer, as a Read of a slow
// HTTP/1 chunk waits until the buffer is full.
type bufferFillingReader struct{ io.Reader }

func (r bufferFillingReader) Read(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Microsecond)
	return r.Reader.Read(p)
}

func TestStallTimeout_LargeBufferFillsSlowly_IsNotBreak(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.RespondWithBody(200, bufferFillingReader{bytes.NewReader(make([]byte, 4<<20))})
		transport := retryhttp.New(base, retryhttp.StallTimeout(100*time.Millisecond))
		assert.NoError(t, testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil)).ReadErr)
	})
}

func TestBufferResponse_BrokenBody_IsRetriedIfSafe(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method         string
		idempotencyKey string
		size           int
		isRetried      bool
	}{
		"GET":            {"GET", "", 1000, true},
		"keyed POST":     {"POST", "k", 1000, true},
		"unkeyed POST":   {"POST", "", 1000, false},
		"over the limit": {"POST", "k", 5000, false},
	} {
		handler := truncateFirstResponse(test.size-100, func(requestNumber int64, w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, testutil.GenerateRandomBytes(uint64(requestNumber), test.size))
		})
		t.Run(name, func(t *testing.T) {
			forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
				transport := retryhttp.New(base, retryhttp.BufferResponse(1000), retryhttp.AttemptTimeout(time.Minute))
				result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil, "Idempotency-Key", test.idempotencyKey))
				if test.isRetried {
					assertDownloaded(t, testutil.GenerateRandomBytes(2, test.size), result)
					return
				}
				assert.Error(t, result.ReadErr)
				assert.True(t, result.Text == testutil.GenerateRandomBytes(1, test.size)[:test.size-100])
			})
		})
	}
}

func TestBufferResponse_SilentBody_IsRetriedAtTimeout(t *testing.T) {
	t.Parallel()
	for name, timeout := range map[string]retryhttp.Option{
		"AttemptTimeout": retryhttp.AttemptTimeout(time.Second),
		"StallTimeout":   retryhttp.StallTimeout(time.Second),
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			silent := modifyStepResponse(testutil.RespondWithBody(200, newSilentBody()), func(resp *http.Response) { resp.ContentLength = 10 })
			base := testutil.NewScript(silent, testutil.RespondWithText(200, "whole"))
			assertDownloaded(t, "whole", downloadThrough(t, base, retryhttp.BufferResponse(1000), timeout, testutil.NoBackoff))
			assert.Equal(t, time.Second, base.SendTimes[1])
		})
	}
}

func TestBufferResponse_LiveStream_IsReturnedUnbuffered(t *testing.T) {
	t.Parallel()
	for contentType, expectedDelay := range map[string]time.Duration{"text/event-stream": 0, "application/json": 2 * time.Second} {
		testutil.RunVirtual(t, contentType, func(t *testing.T) {
			startTime := time.Now()
			transport := retryhttp.New(testutil.RespondWithBody(200, newSilentBody(), "Content-Type", contentType), retryhttp.BufferResponse(1000))
			resp, err := transport.RoundTrip(testutil.NewGet(t, testutil.MockURL))
			require.NoError(t, err)
			assert.Equal(t, expectedDelay, time.Since(startTime))
			assert.NoError(t, resp.Body.Close())
		})
	}
}

func TestResponseBody_Failure_EmitsStopEvent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method   string
		stalls   bool
		option   retryhttp.Option
		expected error
	}{
		"POST":              {"POST", false, nil, io.ErrUnexpectedEOF},
		"no validator":      {"GET", false, nil, io.ErrUnexpectedEOF},
		"resuming disabled": {"GET", false, retryhttp.Resume(false), io.ErrUnexpectedEOF},
		"stall":             {"POST", true, retryhttp.StallTimeout(time.Second), context.DeadlineExceeded},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			body := newTruncatedReader("x")
			if test.stalls {
				body = newSilentBody()
			}
			events := new(testutil.EventRecorder)
			transport := retryhttp.New(testutil.RespondWithBody(200, body), test.option, events.AsOption())
			result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil))
			assert.ErrorIs(t, result.ReadErr, test.expected)
			require.Equal(t, []string{"stop:not_resumable"}, events.ListSteps())
			assert.Equal(t, "api.test", events.Events[0].Host)
		})
	}
}

func TestResponseBody_ClosedDuringRead_EmitsNoEvent(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		events := new(testutil.EventRecorder)
		resp, err := retryhttp.New(testutil.RespondWithBody(200, newSilentBody()), events.AsOption()).RoundTrip(testutil.NewGet(t, testutil.MockURL))
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() { _ = resp.Body.Close() })
		assert.Error(t, testutil.CollectResult(resp, nil).ReadErr)
		assert.Empty(t, events.ListSteps())
	})
}
