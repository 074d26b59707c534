package otelretry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/retryhttp/retryhttp"
)

// Base returns a base for [retryhttp.New]. It is [otelhttp.NewTransport], whose
// spans also get http.request.resend_count: the number of attempts and
// redirects that came before, absent if there were none.
//
// A nil next means the base that retryhttp.New(nil) would use now.
func Base(next http.RoundTripper, opts ...otelhttp.Option) http.RoundTripper {
	if next == nil {
		next = retryhttp.New(nil).Unwrap()
	}
	return &aboveSpan{traced: otelhttp.NewTransport(belowSpan{next}, opts...), next: next}
}

// aboveSpan notes the caller's span. If a filter makes otelhttp start none,
// that is the one that belowSpan finds, and must not change.
type aboveSpan struct{ traced, next http.RoundTripper }

type callerSpanKey struct{}

func (t *aboveSpan) RoundTrip(req *http.Request) (*http.Response, error) {
	if ctx := req.Context(); countResends(req) > 0 {
		req = req.WithContext(context.WithValue(ctx, callerSpanKey{}, trace.SpanContextFromContext(ctx).SpanID()))
	}
	return t.traced.RoundTrip(req)
}

// CloseIdleConnections bypasses otelhttp, which does not pass it on.
func (t *aboveSpan) CloseIdleConnections() {
	if closer, ok := t.next.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

// belowSpan sets the count before sending, since a failure ends the span.
type belowSpan struct{ next http.RoundTripper }

func (t belowSpan) RoundTrip(req *http.Request) (*http.Response, error) {
	if count := countResends(req); count > 0 {
		span := trace.SpanFromContext(req.Context())
		if req.Context().Value(callerSpanKey{}) != span.SpanContext().SpanID() {
			span.SetAttributes(semconv.HTTPRequestResendCount(count))
		}
	}
	return t.next.RoundTrip(req)
}

// countResends adds up the attempts of each hop. http.Client links a redirected
// request to the response that caused it, and so to that hop's last attempt.
func countResends(req *http.Request) int {
	count := retryhttp.AttemptNumber(req.Context()) - 1
	for hop := req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		count += retryhttp.AttemptNumber(hop.Request.Context())
	}
	return count
}
