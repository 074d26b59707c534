package attempt

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWatchdog(t *testing.T) {
	t.Parallel()
	// Each sleep lasts two thirds of the timeout.
	for steps, expectedExpiryCount := range map[string]int64{
		"sleep sleep":                             0,
		"restart sleep sleep":                     1,
		"restart sleep restart sleep":             0,
		"restart sleep pause sleep":               0,
		"restart pause restart sleep sleep":       1,
		"restart stop restart sleep sleep":        0,
		"restart sleep sleep restart sleep sleep": 1,
	} {
		synctest.Test(t, func(t *testing.T) {
			var expiryCount atomic.Int64
			watchdog := newWatchdog(3*time.Second, func() { expiryCount.Add(1) })
			actions := map[string]func(){
				"restart": watchdog.restart, "pause": watchdog.pause, "stop": watchdog.stop,
				"sleep": func() { time.Sleep(2 * time.Second) },
			}
			for step := range strings.FieldsSeq(steps) {
				actions[step]()
			}
			watchdog.stop()
			assert.Equal(t, expectedExpiryCount, expiryCount.Load(), steps)
			assert.Equal(t, expectedExpiryCount > 0, watchdog.hasExpired(), steps)
		})
	}
}
