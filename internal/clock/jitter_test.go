package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestJitter_SameSeed_GivesSameDelays(t *testing.T) {
	pickDelay := func(seed uint64) time.Duration {
		return NewJitter(WithJitterSeed(t.Context(), seed)).PickDuration(0, time.Hour)
	}
	assert.Equal(t, pickDelay(1), pickDelay(1))
	assert.NotEqual(t, pickDelay(1), pickDelay(2))
	assert.NotEqual(t, NewJitter(t.Context()).PickDuration(0, Forever), NewJitter(t.Context()).PickDuration(0, Forever))
}
