package retryhttp_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestSend_SigningMiddleware_SignsEachAttempt(t *testing.T) {
	t.Parallel()
	var seen sync.Map
	server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		if _, replayed := seen.LoadOrStore(r.Header.Get("Nonce"), true); replayed {
			w.WriteHeader(401)
		} else if n < 3 {
			w.WriteHeader(503)
		}
	})
	signer := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		signed := req.Clone(req.Context())
		signed.Header.Set("Nonce", fmt.Sprint(retryhttp.AttemptNumber(req.Context())))
		return server.Base.RoundTrip(signed)
	})
	req := testutil.NewGet(t, server.URL)
	before := *req

	assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(signer, testutil.NoBackoff), req).Code)
	assert.Equal(t, before, *req)
	assert.Empty(t, req.Header)
}

func TestSend_MiddlewareAddsHeader_NextRetryIsUnaffected(t *testing.T) {
	t.Parallel()
	server := testutil.HTTP1.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "s", Value: "1"})
		http.Error(w, r.Header.Get("Cookie"), http.StatusServiceUnavailable)
	})
	jar, _ := cookiejar.New(nil)
	below := &http.Client{Transport: server.Base, Jar: jar}
	assert.Equal(t, "s=1\n", testutil.SendRequest(retryhttp.New(testutil.RoundTripFunc(below.Do), testutil.NoBackoff), testutil.NewGet(t, server.URL)).Text)
}

func TestSend_WriteSucceedsAtOnce_ResponseHasTheCallersRequest(t *testing.T) {
	t.Parallel()
	server := testutil.HTTP1.StartServer(t, func(int64, http.ResponseWriter, *http.Request) {})
	req := testutil.NewRequest(t.Context(), "POST", server.URL, strings.NewReader("pay"))
	assert.Same(t, req, testutil.SendRequest(retryhttp.New(server.Base), req).Request)
}
