package tested

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestFetch_TransientFailures_IsRetried(t *testing.T) {
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "headlines")
	}))
	faults := retryhttptest.InjectFaults(server.Client().Transport,
		retryhttptest.RefuseConnection(), retryhttptest.ReturnStatus(503), retryhttptest.DropResponse())
	client := &http.Client{Transport: retryhttp.New(faults)}

	text, err := Fetch(retryhttptest.SkipWaits(t.Context()), client, "http://api.test/news")

	require.NoError(t, err)
	assert.Equal(t, "headlines", text)
	assert.Len(t, faults.ListRequests(), 4)
}

func TestFetch_RetryAfter_IsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resetTime := time.Now().Add(time.Minute)
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if time.Now().Before(resetTime) {
				w.Header().Set("Retry-After", "60")
				w.WriteHeader(http.StatusTooManyRequests)
				return
			}
			fmt.Fprint(w, "headlines")
		}))

		text, err := Fetch(t.Context(), retryhttp.Wrap(server.Client()), "http://api.test/news")

		require.NoError(t, err)
		assert.Equal(t, "headlines", text)
	})
}

func TestFetch_Httpmock_IsRetried(t *testing.T) {
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", "http://api.test/news",
		httpmock.NewStringResponder(503, "").Then(httpmock.NewStringResponder(200, "headlines")))

	text, err := Fetch(retryhttptest.SkipWaits(t.Context()), retryhttp.Wrap(nil), "http://api.test/news")

	require.NoError(t, err)
	assert.Equal(t, "headlines", text)
}

func TestDocs_Snippets_AreInThisFile(t *testing.T) {
	docs, err := os.ReadFile("../../docs/testing.md")
	require.NoError(t, err)
	source, err := os.ReadFile("client_test.go")
	require.NoError(t, err)
	snippets := regexp.MustCompile("(?s)```go\\r?\\n(.*?)```").FindAllSubmatch(docs, -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		assert.Contains(t, string(source), string(snippet[1]))
	}
}
