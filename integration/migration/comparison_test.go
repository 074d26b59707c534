package migration

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

const target = "http://api.test/thing"

// An arrival is a request as the server saw it.
type arrival struct {
	At                  time.Duration
	Method, Path        string
	Length              int64 // -1 if chunked
	Body, Cookie, Retry string
}

// A record is all that one call did.
type record struct {
	Arrivals []arrival
	Outcome  string // the status and body, or "error"
	Took     time.Duration
}

func (r record) times() (at []time.Duration) {
	for _, a := range r.Arrivals {
		at = append(at, a.At)
	}
	return at
}

// A call makes one request through base, which reaches the test's server.
type call func(base *http.Client) (*http.Response, error)

// A script is the server's replies in order. The last is repeated.
type script []http.HandlerFunc

// run makes the call against a real HTTP/1 server, over in-memory connections
// and on virtual time, so that waits compare exactly.
func (s script) run(t *testing.T, do call) (r record) {
	synctest.Test(t, func(t *testing.T) {
		startTime := time.Now()
		var mu sync.Mutex
		base := serve(t, func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			mu.Lock()
			reply := s[min(len(r.Arrivals), len(s)-1)]
			r.Arrivals = append(r.Arrivals, arrival{
				time.Since(startTime), req.Method, req.URL.Path, req.ContentLength,
				string(body), req.Header.Get("Cookie"), req.Header.Get("X-Retry"),
			})
			mu.Unlock()
			reply(w, req)
		})
		r.Outcome = describe(do(base))
		r.Took = time.Since(startTime)
	})
	return r
}

// same runs both calls, and requires equal attempts, waits, bytes and outcome.
func (s script) same(t *testing.T, before, after call) record {
	t.Helper()
	expected := s.run(t, before)
	require.Equal(t, expected, s.run(t, after))
	return expected
}

func describe(resp *http.Response, err error) string {
	if err != nil {
		return "error"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return "error"
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", resp.StatusCode, body))
}

// serve returns a client whose every connection leads to handler. It keeps none
// alive, so that net/http makes no resends of its own.
func serve(t *testing.T, handler http.HandlerFunc) *http.Client {
	listener := make(pipeListener)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return &http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableKeepAlives: true}}
}

type pipeListener chan net.Conn

func (l pipeListener) dial(_ context.Context, _, address string) (net.Conn, error) {
	if strings.HasPrefix(address, "unknown.test:") {
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Name: "unknown.test", IsNotFound: true}}
	}
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

// reply answers with a status and headers, each "Name: value".
func reply(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
	}
}

// raw writes what net/http's server would refuse to, and closes the connection.
func raw(response string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, response)
	}
}

var (
	ok   = reply(200)
	drop = raw("")
)

func hang(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }

// old is the guide's go-retryablehttp client, silent and with three retries.
func old(base *http.Client, changes ...func(*retryablehttp.Client)) *retryablehttp.Client {
	client := clientBefore(base, 3)
	client.Logger = log.New(io.Discard, "", 0)
	for _, change := range changes {
		change(client)
	}
	return client
}

// before and after send one request through the guide's two clients.
func before(method string, changes ...func(*retryablehttp.Client)) call {
	return func(base *http.Client) (*http.Response, error) {
		return old(base, changes...).StandardClient().Do(request(method))
	}
}

func after(method string, opts ...retryhttp.Option) call {
	return func(base *http.Client) (*http.Response, error) {
		return clientAfter(base, 3, opts...).Do(request(method))
	}
}

// passthrough makes go-retryablehttp return its last response, as retryhttp does.
func passthrough(client *retryablehttp.Client) {
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
}

func request(method string) *http.Request {
	if method == "GET" {
		return must(http.NewRequest(method, target, nil))
	}
	return must(http.NewRequest(method, target, strings.NewReader("order")))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func seconds(counts ...time.Duration) []time.Duration {
	for i := range counts {
		counts[i] *= time.Second
	}
	return counts
}
