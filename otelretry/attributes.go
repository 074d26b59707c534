package otelretry

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"

	"github.com/retryhttp/retryhttp"
)

const (
	kindKey   attribute.Key = "retryhttp.kind"
	reasonKey attribute.Key = "retryhttp.reason"
	// These two have too many values for a metric.
	attemptKey attribute.Key = "retryhttp.attempt"
	delayKey   attribute.Key = "retryhttp.delay"
)

// buildTargetAttributes says what was called. Like the two sets that build on it, it
// holds only what is fit for a metric: few values, and no secrets.
func buildTargetAttributes(e retryhttp.Event) []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 7)
	if e.Request != nil {
		attrs = append(attrs, semconv.HTTPRequestMethodKey.String(normalizeMethod(e.Request.Method)))
	}
	if e.Host != "" {
		attrs = append(attrs, semconv.ServerAddress((&url.URL{Host: e.Host}).Hostname()))
	}
	return attrs
}

// buildWaitAttributes is the same at both ends of a wait, so that the two cancel out.
func buildWaitAttributes(e retryhttp.Event) []attribute.KeyValue {
	return append(buildTargetAttributes(e), reasonKey.String(string(e.Reason)))
}

// buildStepAttributes adds the kind of step, and the failure that led to it.
func buildStepAttributes(e retryhttp.Event) []attribute.KeyValue {
	attrs := append(buildWaitAttributes(e), kindKey.String(string(e.Kind)))
	switch {
	case wasCanceled(e):
	case e.Err != nil:
		attrs = append(attrs, classifyErrorType(e.Err))
	case e.Response != nil:
		attrs = append(attrs, semconv.ErrorTypeKey.String(strconv.Itoa(e.Response.StatusCode)))
	}
	return attrs
}

// wasCanceled reports whether the caller canceled the call. ReasonCanceled also
// covers running out of time, which is a failure. The deadline tells the two
// apart where the context's error cannot: Client.Timeout may end a call first.
func wasCanceled(e retryhttp.Event) bool {
	if e.Reason != retryhttp.ReasonCanceled {
		return false
	}
	deadline, limited := e.Context.Deadline()
	return !limited || time.Now().Before(deadline)
}

func normalizeMethod(method string) string {
	switch method = cmp.Or(method, http.MethodGet); method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodConnect, http.MethodOptions, http.MethodTrace, "QUERY":
		return method
	default:
		return "_OTHER"
	}
}

// classifyErrorType names the two failures whose Go types vary with the transport that met
// them, and otherwise agrees with otelhttp's spans.
func classifyErrorType(err error) attribute.KeyValue {
	netErr, ok := errors.AsType[net.Error](err)
	switch {
	case ok && netErr.Timeout(), errors.Is(err, context.DeadlineExceeded):
		return semconv.ErrorTypeKey.String("timeout")
	case errors.Is(err, context.Canceled):
		return semconv.ErrorTypeKey.String("canceled")
	default:
		return semconv.ErrorType(err)
	}
}
