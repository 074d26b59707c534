package retryhttp_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestPace_SpentQuota_DelaysOnlyCallsThatShareIt(t *testing.T) {
	t.Parallel()
	const resetDelay = 5 * time.Second
	for name, test := range map[string]struct {
		option          retryhttp.Option
		url, credential string
		expectedDelay   time.Duration
	}{
		"same origin and credential": {nil, testutil.MockURL, "a", resetDelay},
		"Pace(false)":                {retryhttp.Pace(false), testutil.MockURL, "a", 0},
		"another credential":         {nil, testutil.MockURL, "b", 0},
		"another origin":             {nil, "http://other.test", "a", 0},
		"same PaceKey":               {retryhttp.PaceKey(func(*http.Request) string { return "shared" }), "http://other.test", "b", resetDelay},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			spentQuota := testutil.RespondWithStatus(200, "X-RateLimit-Limit", "10", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset-After", "5")
			base := testutil.NewScript(spentQuota, testutil.RespondWithStatus(200))
			transport := retryhttp.New(base, retryhttp.Pace(true), test.option)
			testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, "Authorization", "a"))
			require.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, test.url, "Authorization", test.credential)).Code)
			assert.InDelta(t, test.expectedDelay, base.SendTimes[1], float64(time.Second))
		})
	}
}
