package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const haproxyFrame = `
global
	nbthread 1
	maxconn 400
defaults
	timeout connect 60s
	timeout client 60s
	timeout server 60s
`

// HAProxy runs HAProxy until the test ends, and returns its address. Settings
// are the lines of its one "listen" section.
func HAProxy(t testing.TB, settings string) string {
	t.Helper()
	program, addr := Find(t, "haproxy", "haproxy"), FreeAddr(t)
	// Readiness is tested on a second port. A connection to the first would
	// reach a backend, and use up its turn in the rotation.
	readyAddr := FreeAddr(t)
	config := filepath.Join(t.TempDir(), "haproxy.cfg")
	text := haproxyFrame + "listen main\n\tbind " + addr + "\n" + settings + "\nfrontend ready\n\tbind " + readyAddr + "\n"
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	Run(t, exec.Command(program, "-db", "-f", config), Listening(readyAddr))
	return addr
}
