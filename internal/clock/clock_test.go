package clock

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestArithmetic_Overflow_Saturates(t *testing.T) {
	assert.Equal(t, Forever, Add(Forever-1, 2))
	assert.Equal(t, Forever, Scale(time.Hour, math.Inf(1)))
	assert.Zero(t, Scale(time.Hour, math.NaN()))
	assert.Equal(t, time.Second, Jitter{}.PickDuration(time.Second, 0))
}

func TestSleep_RequestCanceled_Ends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startTime, cancel := time.Now(), make(chan struct{})
		time.AfterFunc(time.Second, func() { close(cancel) })
		assert.Equal(t, context.Canceled, Caller{t.Context(), cancel}.Sleep(time.Hour))
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}
