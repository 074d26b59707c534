// Package process runs the servers of the integration tests as child processes:
// installed programs, and copies of the test binary. They listen on loopback.
package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Timeout bounds every wait. Only a failing test uses it up.
const Timeout = time.Minute

// Find returns the path of an installed program. If there is none it skips the
// test, or fails it if CI=true.
func Find(t testing.TB, program, debianPackage string) string {
	t.Helper()
	// Debian keeps servers off an ordinary user's PATH.
	versioned, _ := filepath.Glob("/usr/lib/" + debianPackage + "/*/bin/" + program)
	for _, candidate := range append(versioned, program, "/usr/sbin/"+program) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	advice := fmt.Sprintf("%s is not installed: apt-get install %s", program, debianPackage)
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return ""
}

// taken holds the addresses that FreeAddr has returned.
var taken sync.Map

// FreeAddr returns a loopback address on which nothing listens. Its port is
// below the range that the kernel hands out, so that no other socket is given
// it while a server starts or restarts.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := "127.0.0.1:" + strconv.Itoa(20000+rand.IntN(10000))
		if _, again := taken.LoadOrStore(addr, true); again {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
	t.Fatal("no free port")
	return ""
}

// Listening returns a test of readiness for [Start]: addr accepts connections.
func Listening(addr string) func() bool {
	return func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}
}

// Process is a running server.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs cmd and waits until ready returns true. If the server does not come
// up, the error holds its output. The caller must call [Process.Stop].
func Start(cmd *exec.Cmd, ready func() bool) (*Process, error) {
	output, err := os.CreateTemp("", "output")
	if err != nil {
		return nil, err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	endWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	if err := p.waitUntil(ready); err != nil {
		_ = p.Stop(syscall.SIGTERM)
		text, _ := os.ReadFile(output.Name())
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}
	return p, nil
}

// Run is [Start] for a server that stops when the test ends.
func Run(t testing.TB, cmd *exec.Cmd, ready func() bool) *Process {
	t.Helper()
	p, err := Start(cmd, ready)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Stop(syscall.SIGTERM); err != nil {
			t.Error(err)
		}
	})
	return p
}

func (p *Process) waitUntil(ready func() bool) error {
	for deadline := time.Now().Add(Timeout); time.Now().Before(deadline); {
		select {
		case <-p.exited:
			return errors.New("exited")
		case <-time.After(10 * time.Millisecond):
		}
		if ready() {
			return nil
		}
	}
	return errors.New("never became ready")
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Stop sends a signal and waits for the server to exit. If it does not, Stop
// kills it and returns an error. Stopping a server twice does no harm.
func (p *Process) Stop(signal os.Signal) error {
	_ = p.Signal(signal) // fails if it has exited
	select {
	case <-p.exited:
		return nil
	case <-time.After(Timeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
		return fmt.Errorf("%s ignored the signal %q", p.cmd, signal)
	}
}
