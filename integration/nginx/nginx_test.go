package nginx_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// waitTimeout bounds each wait for something that should take a moment.
const waitTimeout = 30 * time.Second

// nginx is a master process, with all its files under one directory.
type nginx struct {
	prefix string
	grace  time.Duration // for open connections, on a reload or a graceful stop
	addr   string
	master *os.Process
	exited chan struct{}
}

func findNginx(t *testing.T) string {
	// An ordinary user's PATH often lacks sbin.
	for _, name := range []string{"nginx", "/usr/sbin/nginx"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("nginx is not installed, and CI=true requires it")
	}
	t.Skip("nginx is not installed")
	return ""
}

// newNginx makes the directory, and starts nothing.
func newNginx(t *testing.T) *nginx {
	findNginx(t)
	// The path of a Unix socket must be shorter than t.TempDir's can be.
	prefix, err := os.MkdirTemp("", "nginx")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(prefix)) })
	return &nginx{prefix: prefix, grace: 200 * time.Millisecond}
}

func (n *nginx) path(name string) string { return filepath.Join(n.prefix, name) }

func (n *nginx) write(t *testing.T, name string, content []byte) {
	require.NoError(t, os.WriteFile(n.path(name), content, 0o600))
}

const frame = `
daemon off;
pid nginx.pid;
lock_file nginx.lock;
error_log error.log crit;
worker_shutdown_timeout %dms;
events { worker_connections 4096; }
http {
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	access_log off;
	root .;
	%s
}
`

// start runs nginx with the given http block, in which {addr} stands for its
// address and {prefix} for its directory.
func (n *nginx) start(t *testing.T, block string) {
	// Another process may take the port between the choice and the bind.
	for range 3 {
		n.addr = freeAddr(t)
		config := fmt.Sprintf(frame, n.grace.Milliseconds(), strings.NewReplacer("{addr}", n.addr, "{prefix}", n.prefix).Replace(block))
		if os.Geteuid() == 0 {
			config = "user root;" + config // workers would run as nobody, who cannot read the directory
		}
		n.write(t, "nginx.conf", []byte(config))
		if n.launch(t) {
			return
		}
	}
	log, _ := os.ReadFile(n.path("error.log"))
	t.Fatalf("nginx did not start:\n%s", log)
}

func freeAddr(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// launch reports whether nginx came up. It writes its pid file once it listens.
func (n *nginx) launch(t *testing.T) bool {
	cmd := exec.Command(findNginx(t), "-p", n.prefix, "-c", "nginx.conf", "-e", "error.log")
	require.NoError(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	n.master, n.exited = cmd.Process, exited
	t.Cleanup(func() { n.stop(t, syscall.SIGTERM) })

	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); {
		select {
		case <-exited:
			return false
		case <-time.After(5 * time.Millisecond):
		}
		if _, err := os.Stat(n.path("nginx.pid")); err == nil {
			return true
		}
	}
	t.Fatal("nginx neither started nor exited")
	return false
}

func (n *nginx) stop(t *testing.T, signal os.Signal) {
	_ = n.master.Signal(signal) // fails if it has exited
	select {
	case <-n.exited:
	case <-time.After(waitTimeout):
		t.Errorf("nginx ignored %v; killing it: %v", signal, n.master.Kill())
	}
}

// accessLog stops nginx gracefully, so that the log is complete, and returns
// its lines.
func (n *nginx) accessLog(t *testing.T) []string {
	n.stop(t, syscall.SIGQUIT)
	log, err := os.ReadFile(n.path("access.log"))
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(log)), "\n")
}

// upstream serves handler on the Unix socket {prefix}/upstream.sock. Unlike a
// port, that cannot go to another process while it is down.
func (n *nginx) upstream(t *testing.T, handler http.Handler) *http.Server {
	listener, err := net.Listen("unix", n.path("upstream.sock"))
	require.NoError(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// response is a response with its body read.
type response struct {
	*http.Response
	body string
}

func request(t *testing.T, method, url string, body io.Reader) *http.Request {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	assert.NoError(t, err)
	return req
}

// fetch returns an error for any status but 200.
func fetch(client *http.Client, req *http.Request) (response, error) {
	resp, err := client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != 200 {
		err = fmt.Errorf("status %d", resp.StatusCode)
	}
	return response{resp, string(body)}, err
}
