package testutil

import (
	"net/http"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
)

func TestFindLibraryFrame_Frame_MatchesOnlyLibraryCode(t *testing.T) {
	t.Parallel()
	for frame, expected := range map[string]bool{
		modulePath + ".(*call).runAttempts(0x1)\n\t/src/call.go":                                    true,
		modulePath + "/internal/hedge.(*Race[...]).Start.func1()\n\t/src/internal/hedge/race.go":    true,
		"created by " + modulePath + "/internal/replay.start in goroutine 1\n\t/src/replay/body.go": true,
		modulePath + ".TestList(0x1)\n\t/src/list_test.go":                                          false,
		modulePath + "/internal/e2e_test.TestSoak(0x1)\n\t/src/internal/e2e/soak_test.go":           false,
		modulePath + "/internal/testutil.WaitUntil(0x1)\n\t/src/internal/testutil/wait.go":          false,
		modulePath + "/internal/scenario/job.Run(0x1)\n\t/src/internal/scenario/job/job.go":         false,
		"net/http.(*persistConn).readLoop(0x1)\n\t/go/src/net/http/transport.go":                    false,
	} {
		assert.Equal(t, expected, findLibraryFrame("goroutine 7 [select]:\n"+frame+":12 +0x1d\n") != "", frame)
	}
}

func TestFindLibraryFrame_RealStack_FindsTheRunningCall(t *testing.T) {
	t.Parallel()
	readStack := func() string {
		buffer := make([]byte, 64<<10)
		return string(buffer[:runtime.Stack(buffer, false)])
	}
	assert.Empty(t, findLibraryFrame(readStack()))
	SendRequest(retryhttp.New(RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		assert.Contains(t, findLibraryFrame(readStack()), "/internal/attempt.")
		return RespondWithStatus(200)(req)
	})), NewGet(t, MockURL))
}
