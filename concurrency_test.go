package retryhttp_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestLimitConcurrency_ExcessLoad_IsRejectedOnlyAtAnOverloadedHost(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		workerCount       int
		isEnabled         bool
		expectsRejections bool
	}{
		"overloaded":             {2, true, true},
		"overloaded, option off": {2, false, false},
		"enough capacity":        {100, true, false},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			workers := make(chan struct{}, test.workerCount)
			base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
				select {
				case workers <- struct{}{}:
					defer func() { <-workers }()
					return testutil.DelayStep(100*time.Millisecond, testutil.RespondWithStatus(200))(req)
				case <-req.Context().Done():
					return nil, req.Context().Err()
				}
			})
			transport := retryhttp.New(base, retryhttp.LimitConcurrency(test.isEnabled), retryhttp.MaxAttempts(1))
			const callCount = 1000
			var rejectionCount atomic.Int64
			var calls sync.WaitGroup
			for range callCount {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					err := testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil)).Err
					if testutil.GetErrorReason(err) == retryhttp.ReasonOverloaded {
						rejectionCount.Add(1)
					}
				})
				time.Sleep(10 * time.Millisecond)
			}
			calls.Wait()
			assert.Equal(t, test.expectsRejections, rejectionCount.Load() > 0)
			assert.EqualValues(t, callCount-rejectionCount.Load(), base.CountSends(), "a rejected call is not sent")
			for _, host := range transport.ReadStats().Hosts {
				assert.Zero(t, host.InFlightCount)
			}
		})
	}
}
