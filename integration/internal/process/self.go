package process

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// childVariable is set in the environment of a copy of the test binary.
const childVariable = "RETRYHTTP_TEST_CHILD"

// Self returns a command that runs the test binary again as a server, so that a
// test can kill it. The package's TestMain must call [Main].
func Self(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, args...)
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

// Main runs the tests. In a process started by [Self], it calls serve with
// Self's arguments instead.
func Main(m *testing.M, serve func(args []string) error) {
	if os.Getenv(childVariable) == "" {
		m.Run()
		return
	}
	fmt.Fprintln(os.Stderr, serve(os.Args[1:]))
	os.Exit(1)
}
