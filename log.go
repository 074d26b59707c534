package retryhttp

import (
	"log/slog"
	"net/url"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// maxLogAttributes is the most that one record has.
const maxLogAttributes = 7

// chooseLogLevel returns false for an event that is not logged.
func chooseLogLevel(event *Event) (level slog.Level, logged bool) {
	switch event.Kind {
	case EventRetry, EventResume, EventHedge, EventRestore:
		return slog.LevelInfo, true
	case EventQueue:
		if event.Number == 0 { // any later wait has the record of its retry
			return slog.LevelInfo, true
		}
		return slog.LevelDebug, true
	case EventStop, EventEject:
		if event.Reason == ReasonNotTransient || event.Reason == ReasonCanceled {
			return slog.LevelDebug, true
		}
		return slog.LevelWarn, true
	default:
		return 0, false
	}
}

func logEvent(logger *slog.Logger, event *Event) {
	level, logged := chooseLogLevel(event)
	if !logged || !logger.Enabled(event.Context, level) {
		return
	}
	attrs := make([]slog.Attr, 0, maxLogAttributes)
	var secretURL *url.URL
	if event.Request != nil {
		secretURL = event.Request.URL
		attrs = append(attrs, slog.String("method", httpmsg.GetMethod(event.Request)), slog.String("host", event.Host))
	}
	attrs = append(attrs, slog.Int("attempt", event.Number))
	if event.Reason != "" {
		attrs = append(attrs, slog.String("reason", string(event.Reason)))
	}
	if event.Response != nil {
		attrs = append(attrs, slog.Int("status", event.Response.StatusCode))
	}
	if event.Err != nil {
		attrs = append(attrs, slog.String("error", httpmsg.RedactText(event.Err.Error(), secretURL)))
	}
	if event.Delay > 0 {
		attrs = append(attrs, slog.Duration("delay", event.Delay))
	}
	logger.LogAttrs(event.Context, level, "retryhttp: "+string(event.Kind), attrs...)
}
