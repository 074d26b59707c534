package e2e_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func serveThroughWrappedHandler(t *testing.T, transport http.RoundTripper) (shouldRetry string) {
	recorder := httptest.NewRecorder()
	retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testutil.SendRequest(transport, testutil.NewRequest(r.Context(), "GET", firstOrigin, nil))
		w.WriteHeader(502)
	})).ServeHTTP(recorder, testutil.NewGet(t, secondOrigin))
	return recorder.Header().Get("X-Should-Retry")
}

func TestWrapHandlerWithRetriesOff_AllowsCallerToRetry(t *testing.T) {
	assert.Empty(t, serveThroughWrappedHandler(t, retryhttp.New(testutil.RespondWithStatus(503), retryhttp.MaxAttempts(1))))
}

func TestWrapHandlerAfterDownloadGivesUp_SetsHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(io.ErrUnexpectedEOF))
		base := testutil.NewScript(testutil.RespondWithBody(200, broken, "ETag", `"v1"`, "Accept-Ranges", "bytes"), testutil.RespondWithStatus(503))
		transport := retryhttp.New(base)
		assert.Equal(t, "false", serveThroughWrappedHandler(t, transport))
		assert.EqualValues(t, 1, transport.ReadStats().GiveUpCount)
	})
}

func TestWrapHandlerWithMultipartForm_RemovesTemporaryFiles(t *testing.T) {
	for name, wrap := range map[string]func(http.Handler) http.Handler{"off": func(h http.Handler) http.Handler { return h }, "WrapHandler": retryhttp.WrapHandler} {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			t.Setenv("TMPDIR", directory)
			server := httptest.NewServer(wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { assert.NoError(t, r.ParseMultipartForm(16)) })))
			var body bytes.Buffer
			form := multipart.NewWriter(&body)
			file, _ := form.CreateFormFile("file", "file")
			_, _ = file.Write(make([]byte, 4096))
			_ = form.Close()
			testutil.CollectResult(server.Client().Post(server.URL, form.FormDataContentType(), &body))
			server.Close()
			entries, _ := os.ReadDir(directory)
			assert.Empty(t, entries)
		})
	}
}

func TestWrapHandler_KeepsCloseNotifier(t *testing.T) {
	server := httptest.NewServer(retryhttp.WrapHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, found := w.(interface{ CloseNotify() <-chan bool })
		assert.True(t, found)
	})))
	defer server.Close()
	testutil.CollectResult(server.Client().Get(server.URL))
}
