package testutil

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// HangTimeout is how long a test waits on the real clock before it reports a hang.
const HangTimeout = 30 * time.Second

// RunVirtual runs a subtest in a synctest bubble, so it also fails if a goroutine is left.
func RunVirtual(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// WaitUntil polls condition, and fails the test with description if it is false for [HangTimeout].
func WaitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(HangTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting until %s", description)
	}
}
