package retryhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestWrapHandler_DownstreamResult_MarksOnlyA5xxAfterAGiveUp(t *testing.T) {
	t.Parallel()
	unavailable := testutil.RespondWithStatus(503)
	for name, test := range map[string]struct {
		downstream     testutil.RoundTripFunc
		status         int
		handlerHeader  string
		expectedHeader string
	}{
		"gave up on a status":      {unavailable, 502, "", "false"},
		"gave up on an error":      {testutil.FailWith(io.EOF), 500, "", "false"},
		"told not to retry":        {testutil.RespondWithStatus(500, "X-Should-Retry", "false"), 503, "", "false"},
		"fallback succeeds":        {unavailable, 200, "", ""},
		"handler responds 429":     {unavailable, 429, "", ""},
		"handler sets the header":  {unavailable, 503, "true", "true"},
		"downstream succeeds":      {testutil.RespondWithStatus(200), 500, "", ""},
		"failure is not transient": {testutil.RespondWithStatus(404), 500, "", ""},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			handler := retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				testutil.SendRequest(retryhttp.New(test.downstream), testutil.NewRequest(r.Context(), "GET", testutil.MockURL, nil))
				if test.handlerHeader != "" {
					w.Header().Set("X-Should-Retry", test.handlerHeader)
				}
				http.Error(w, "text", test.status)
			}))
			recorder := httptest.NewRecorder()
			handler.ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), "GET", "/", nil))
			assert.Equal(t, test.status, recorder.Code)
			assert.Equal(t, test.expectedHeader, recorder.Result().Header.Get("X-Should-Retry"))
		})
	}
}

func TestWrapHandler_DoGivesUp_MarksOnlyThatRequest(t *testing.T) {
	t.Parallel()
	handler := retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/do" {
			_ = retryhttp.Do(retryhttptest.SkipWaits(r.Context()), newFailingFunc(new(int), io.EOF))
		}
		w.WriteHeader(500)
	}))
	for _, test := range []struct{ path, expectedHeader string }{{"/do", "false"}, {"/other", ""}} {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, httptest.NewRequest("GET", test.path, nil))
		assert.Equal(t, test.expectedHeader, recorder.Result().Header.Get("X-Should-Retry"))
	}
}

func TestWrapHandler_ChainOfThreeServices_RetriesOnlyAtTheLast(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		database := testutil.NewScript(testutil.RespondWithStatus(503))
		transport := retryhttp.New(database)
		for range 3 {
			downstream := transport
			server := httptest.NewTestServer(t, retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(testutil.SendRequest(downstream, testutil.NewRequest(r.Context(), "GET", testutil.MockURL, nil)).Code)
			})))
			transport = retryhttp.New(server.Client().Transport)
		}
		assert.Equal(t, 503, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		assert.Equal(t, 6, database.CountSends())
	})
}

func TestWrapHandler_StreamingHandler_FlushesAndSetsDeadlines(t *testing.T) {
	t.Parallel()
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		handler := retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			controller := http.NewResponseController(w)
			assert.NoError(t, controller.SetWriteDeadline(time.Now().Add(time.Hour)))
			assert.NoError(t, controller.EnableFullDuplex())
			_, _ = w.(io.ReaderFrom).ReadFrom(strings.NewReader("first"))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		server := protocol.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) { handler.ServeHTTP(w, r) })
		resp, err := server.Base.RoundTrip(testutil.NewGet(t, testutil.MockURL))
		require.NoError(t, err)
		defer resp.Body.Close()
		text, err := io.ReadAll(io.LimitReader(resp.Body, 5))
		require.NoError(t, err)
		assert.Equal(t, "first", string(text))
	})
}

func TestWrapHandler_Hijack_WorksWhereTheServerSupportsIt(t *testing.T) {
	t.Parallel()
	testutil.ForEachProtocolInVirtualTime(t, func(t *testing.T, protocol testutil.Protocol) {
		handler := retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := w.(http.Hijacker).Hijack()
			if err != nil {
				assert.ErrorIs(t, err, http.ErrNotSupported)
				fmt.Fprint(w, "not supported")
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nhijacked")
		}))
		server := protocol.StartMemoryServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) { handler.ServeHTTP(w, r) })
		expected := map[testutil.Protocol]string{testutil.HTTP1: "hijacked", testutil.HTTP2: "not supported"}[protocol]
		assert.Equal(t, expected, testutil.SendRequest(server.Base, testutil.NewGet(t, testutil.MockURL)).Text)
	})
}

func TestWrapHandler_NilHandler_UsesDefaultServeMux(t *testing.T) {
	t.Parallel()
	recorder := httptest.NewRecorder()
	retryhttp.WrapHandler(nil).ServeHTTP(recorder, httptest.NewRequest("GET", "/unregistered", nil))
	assert.Equal(t, 404, recorder.Code)
}
