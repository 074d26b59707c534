package hedge

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/clock"
)

type delayedCopy struct {
	ctx    context.Context
	cancel context.CancelFunc
	delay  time.Duration
}

func (c *delayedCopy) Cancel() { c.cancel() }

func (c *delayedCopy) Run() (*http.Response, error) {
	if err := (clock.Caller{Context: c.ctx}).Sleep(c.delay); err != nil {
		return nil, err
	}
	return &http.Response{Body: http.NoBody}, nil
}

func TestRace_Copies_FinishInOrderAndTheRestAreCanceled(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		race := NewRace[*delayedCopy]()
		startCopy := func(delay, timeout time.Duration) *delayedCopy {
			started := &delayedCopy{delay: delay}
			started.ctx, started.cancel = context.WithTimeout(t.Context(), timeout)
			race.StartCopy(started)
			return started
		}
		slow, fast := startCopy(time.Hour, clock.Forever), startCopy(2*time.Second, clock.Forever)
		startCopy(time.Hour, time.Second)

		assert.Equal(t, context.DeadlineExceeded, race.AwaitResult().Err)
		_, finished := race.AwaitResultWithin(clock.Caller{Context: t.Context()}, time.Millisecond)
		require.False(t, finished)
		assert.Same(t, fast, race.AwaitResult().Copy)
		assert.Equal(t, []*delayedCopy{slow}, race.ListRunning())
		race.End()
		assert.Error(t, slow.ctx.Err())
	})
}
