package recipes_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

// defaultAttempts is what a server that always fails must see of one call.
const defaultAttempts = 6

// server gives its replies in order, and repeats the last.
type server struct {
	*httptest.Server
	replies []http.HandlerFunc

	mu   sync.Mutex
	seen []*arrival
}

// arrival is a request as the server saw it.
type arrival struct {
	*http.Request
	at   time.Time
	body string // if the reply is one that reads it
}

type arrivalKey struct{}

func newServer(t *testing.T, replies []http.HandlerFunc) *server {
	s := &server{replies: replies}
	s.Server = httptest.NewUnstartedServer(s)
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, replies ...http.HandlerFunc) *server {
	s := newServer(t, replies)
	s.Start()
	return s
}

// TestMain makes the nil base trust httptest's certificate, for SDKs that require HTTPS.
func TestMain(m *testing.M) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	server.Close()
	http.DefaultTransport.(*http.Transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	m.Run()
}

func serveTLS(t *testing.T, replies ...http.HandlerFunc) *server {
	s := newServer(t, replies)
	s.StartTLS()
	return s
}

func serveHTTP2(t *testing.T, replies ...http.HandlerFunc) *server {
	s := newServer(t, replies)
	s.EnableHTTP2 = true
	s.StartTLS()
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := &arrival{Request: r.Clone(context.Background()), at: time.Now()}
	s.mu.Lock()
	next := s.replies[min(len(s.seen), len(s.replies)-1)]
	s.seen = append(s.seen, a)
	s.mu.Unlock()
	next(w, r.WithContext(context.WithValue(r.Context(), arrivalKey{}, func(body string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		a.body = body
	})))
}

func each[T any](s *server, field func(*arrival) T) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	var values []T
	for _, a := range s.seen {
		values = append(values, field(a))
	}
	return values
}

func (s *server) count() int         { return len(s.times()) }
func (s *server) times() []time.Time { return each(s, func(a *arrival) time.Time { return a.at }) }
func (s *server) bodies() []string   { return each(s, func(a *arrival) string { return a.body }) }

func (s *server) headers(name string) []string {
	return each(s, func(a *arrival) string { return a.Header.Get(name) })
}

func record(r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Context().Value(arrivalKey{}).(func(string))(string(body))
}

// reply reads the request and answers it. Headers are "Name: value".
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		record(r)
		w.Header().Set("Content-Type", "application/json")
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// drop reads the request and closes the connection without an answer.
func drop(_ http.ResponseWriter, r *http.Request) {
	record(r)
	panic(http.ErrAbortHandler)
}

// reset reads the request and aborts the connection with a TCP reset.
func reset(w http.ResponseWriter, r *http.Request) {
	record(r)
	conn, _, _ := http.NewResponseController(w).Hijack()
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

// hang answers nothing until the client leaves.
func hang(_ http.ResponseWriter, r *http.Request) {
	record(r)
	<-r.Context().Done()
}

// fresh keeps the next request off this connection. On a reused one, net/http
// would hide a drop by retrying itself.
const fresh = "Connection: close"

// cut lets next send n bytes of its body, and closes the connection.
func cut(n int, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { next(&cutWriter{w, n}, r) }
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; w.left == 0 {
		flush(w.ResponseWriter, "")
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// newFastContext returns a context that shortens the backoff and bounds the test.
func newFastContext(t *testing.T, opts ...retryhttp.Option) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	t.Cleanup(cancel)
	return retryhttp.WithPolicy(retryhttp.WithPolicy(ctx, retryhttp.Backoff(backoff.Constant(time.Millisecond))), opts...)
}

// events collects what the library reports.
type events struct {
	mu  sync.Mutex
	all []retryhttp.Event
}

func (e *events) option() retryhttp.Option {
	return retryhttp.Observe(func(event retryhttp.Event) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.all = append(e.all, event)
	})
}

func (e *events) list() []retryhttp.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.all)
}

func (e *events) only(t *testing.T) retryhttp.Event {
	t.Helper()
	all := e.list()
	require.Len(t, all, 1)
	return all[0]
}

// send makes one call, and returns its status and body.
func send(ctx context.Context, client *http.Client, method, url string, body io.Reader) (int, string, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return 0, "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

func times(n int, value string) []string { return slices.Repeat([]string{value}, n) }
