package retryhttp_test

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestWaitFor_RuleOrErrorRequestsDelay_IsWaitedFor(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithText(403, "secondary limit"), testutil.FailWith(retryhttp.RetryAfter(io.EOF, 10*time.Second)), testutil.RespondWithStatus(200))
		isRateLimited := func(a retryhttp.Attempt) bool { return string(a.Peek(9)) == "secondary" }
		result := testutil.SendRequest(retryhttp.New(base,
			retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return isRateLimited(a) || retryhttp.Transient(a) }),
			retryhttp.WaitFor(func(a retryhttp.Attempt) time.Duration {
				if isRateLimited(a) {
					return time.Minute
				}
				return 0
			})), testutil.NewGet(t, testutil.MockURL))

		require.Equal(t, 200, result.Code)
		assert.InDelta(t, 66, base.SendTimes[1].Seconds(), 6)
		assert.InDelta(t, 11, (base.SendTimes[2] - base.SendTimes[1]).Seconds(), 1)
	})
}
