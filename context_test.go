package retryhttp_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestWithPolicy_Nested_ChangesOnlyItsOwnOptions(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var order string
		observer := func(name string) retryhttp.Option { return retryhttp.Observe(func(retryhttp.Event) { order += name }) }
		base := testutil.NewScript(testutil.RespondWithStatus(500))
		transport := retryhttp.New(base, testutil.UseConstantBackoff(time.Second), retryhttp.MaxAttempts(2), observer("a"))
		parent := retryhttp.WithPolicy(t.Context(), retryhttp.Idempotent(true), retryhttp.MaxAttempts(9), observer("b"))
		child := retryhttp.WithPolicy(parent, retryhttp.MaxAttempts(3), observer("c"))
		_ = retryhttp.WithPolicy(parent, retryhttp.MaxAttempts(1))

		testutil.SendRequest(transport, testutil.NewRequest(child, "POST", testutil.MockURL, nil))
		assert.Equal(t, []time.Duration{0, time.Second, 2 * time.Second}, base.SendTimes)
		assert.Equal(t, "abcabcabc", order)

		testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL))
		assert.Equal(t, 3+2, base.CountSends(), "the transport's own policy is as it was")
	})
}

func TestWithPolicy_Nested10000Deep_UsesLinearMemory(t *testing.T) {
	const depth, maxBytesPerLevel = 10_000, 256
	heapBefore := testutil.MeasureHeap()
	ctx := retryhttptest.SkipWaits(t.Context())
	for i := range depth {
		ctx = retryhttp.WithPolicy(ctx, retryhttp.MaxAttempts(depth+1-i))
	}
	assert.Less(t, testutil.MeasureHeap()-heapBefore, int64(depth*maxBytesPerLevel))

	base := testutil.NewScript(testutil.RespondWithStatus(503))
	testutil.SendRequest(retryhttp.New(base), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
	assert.Equal(t, 2, base.CountSends(), "the innermost option wins")
}
