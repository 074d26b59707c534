package retryhttp

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/retryhttp/retryhttp/internal/callctx"
)

const shouldRetryHeader = "X-Should-Retry"

// WrapHandler returns server middleware that keeps a chain of services from multiplying their
// retries. If a call made with the request's context has given up on a transient failure, or
// was itself told not to retry, a 5xx response gets "X-Should-Retry: false". Clients that use
// this library then do not retry it. A value that next sets itself is kept.
//
// The cost is that only the service nearest the failure retries, so the chain does not wait
// out an outage longer than that service's retries. A nil next means [http.DefaultServeMux].
func WrapHandler(next http.Handler) http.Handler {
	if next == nil {
		next = http.DefaultServeMux
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, gaveUp := callctx.WithGiveUpFlag(req.Context())
		inner := req.WithContext(ctx)
		// The server removes the temporary files of the form in its own request only.
		defer func() { req.MultipartForm = inner.MultipartForm }()
		next.ServeHTTP(&giveUpWriter{w, ctx, gaveUp}, inner)
	})
}

// A giveUpWriter marks a 5xx response once gaveUp is set. It forwards the optional interfaces
// that handlers assert, and [http.ResponseController] reaches the rest through Unwrap.
type giveUpWriter struct {
	http.ResponseWriter
	ctx    context.Context // of the request
	gaveUp *atomic.Bool
}

func (w *giveUpWriter) WriteHeader(statusCode int) {
	if statusCode/100 == 5 && w.gaveUp.Load() && w.Header().Get(shouldRetryHeader) == "" {
		w.Header().Set(shouldRetryHeader, "false")
	}
	w.ResponseWriter.WriteHeader(statusCode)
}

func (w *giveUpWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *giveUpWriter) Flush() { _ = w.FlushError() }

func (w *giveUpWriter) FlushError() error {
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *giveUpWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

// CloseNotify is deprecated in net/http, but some frameworks assert it without a check.
func (w *giveUpWriter) CloseNotify() <-chan bool {
	closed := make(chan bool, 1)
	context.AfterFunc(w.ctx, func() { closed <- true })
	return closed
}

// ReadFrom keeps the server's use of sendfile.
func (w *giveUpWriter) ReadFrom(source io.Reader) (int64, error) {
	return io.Copy(w.ResponseWriter, source)
}
