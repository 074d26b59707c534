package testutil

import (
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

// NoBackoff retries without a delay, unless the server requests one.
var NoBackoff = retryhttp.Backoff(backoff.None())

// UseConstantBackoff returns an option that waits d before each retry.
func UseConstantBackoff(d time.Duration) retryhttp.Option {
	return retryhttp.Backoff(backoff.Constant(d))
}

// An EventRecorder collects the events that [retryhttp.Observe] reports.
type EventRecorder struct {
	mu     sync.Mutex
	Events []retryhttp.Event
}

// AsOption returns the option that subscribes the recorder.
func (r *EventRecorder) AsOption() retryhttp.Option {
	return retryhttp.Observe(func(e retryhttp.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Events = append(r.Events, e)
	})
}

// ListSteps lists the events as "kind:reason".
func (r *EventRecorder) ListSteps() (steps []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.Events {
		steps = append(steps, string(e.Kind)+":"+string(e.Reason))
	}
	return steps
}

// LogTo returns an option that writes text records of at least level to w, without their time.
func LogTo(w io.Writer, level slog.Level) retryhttp.Option {
	removeTime := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	return retryhttp.Logger(slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: removeTime})))
}
