package retryhttp_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestWhen_Precedence_IsBetweenTransportAndContext(t *testing.T) {
	t.Parallel()
	path := func(prefix string) func(*http.Request) bool {
		return func(req *http.Request) bool { return strings.HasPrefix(req.URL.Path, prefix) }
	}
	opts := []retryhttp.Option{
		retryhttp.When(path("/_search"), retryhttp.Idempotent(true), retryhttp.MaxAttempts(3),
			retryhttp.When(path("/_search/inner"), retryhttp.MaxAttempts(4))),
		retryhttp.When(path("/_search/later"), retryhttp.MaxAttempts(5)),
		retryhttp.When(nil, retryhttp.MaxAttempts(9)),
		retryhttp.MaxAttempts(2),
	}
	for name, test := range map[string]struct {
		request       string
		ctx           retryhttp.Option
		expectedSends int
	}{
		"no match":              {"GET /other", nil, 2},
		"no match, for a write": {"POST /other", nil, 1},
		"a match":               {"POST /_search", nil, 3},
		"one inside another":    {"POST /_search/inner", nil, 4},
		"the last of two":       {"POST /_search/later", nil, 5},
		"below the context":     {"POST /_search", retryhttp.MaxAttempts(7), 7},
		"in the context":        {"POST /_search", retryhttp.When(path("/_"), retryhttp.MaxAttempts(8)), 8},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(500))
			method, path, _ := strings.Cut(test.request, " ")
			testutil.SendRequest(retryhttp.New(base, append(opts, testutil.NoBackoff)...), testutil.NewRequest(retryhttp.WithPolicy(t.Context(), test.ctx), method, "http://api.test"+path, nil))
			assert.Equal(t, test.expectedSends, base.CountSends())
		})
	}
}

func TestDefaultPolicy_SingleFailingCall_EndsAfter8To17Seconds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		transport := retryhttp.New(testutil.FailWith(io.EOF))
		for range 200 {
			startTime := time.Now()
			testutil.SendRequest(transport, testutil.NewRequest(context.Background(), "GET", testutil.MockURL, nil))
			assert.WithinRange(t, time.Now(), startTime.Add(8500*time.Millisecond), startTime.Add(17*time.Second))
		}
	})
}
