package process_test

import (
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/internal/process"
)

func TestMain(m *testing.M) {
	process.Main(m, func(args []string) error { return http.ListenAndServe(args[0], http.NotFoundHandler()) })
}

func TestServerListensUntilItIsStopped(t *testing.T) {
	addr := process.FreeAddr(t)
	listening := process.Listening(addr)
	require.False(t, listening())

	server := process.Run(t, process.Self(t, addr), listening)
	assert.True(t, listening())

	require.NoError(t, server.Stop(os.Kill))
	assert.False(t, listening())
}

func TestServerThatExitsIsReportedWithItsOutput(t *testing.T) {
	_, err := process.Start(process.Self(t, "127.0.0.1"), func() bool { return false })
	assert.ErrorContains(t, err, "exited")
	assert.ErrorContains(t, err, "missing port in address")
}
