package otelretry

import (
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/retryhttp/retryhttp"
)

const scope = "github.com/retryhttp/retryhttp/otelretry"

// Observe returns an option that adds retries, queue waits, ejections and stops to the span in
// the caller's context, and records these metrics:
//
//   - retryhttp.retries counts the retries, resumes and hedges that are sent.
//   - retryhttp.saved counts calls and downloads that succeeded after a retry
//     or a resume.
//   - retryhttp.give_ups counts calls that ended in failure. One that was not
//     worth retrying, such as a 404, has the reason "not_transient". One that
//     its caller canceled is not counted, but one whose deadline passed is. One
//     that was rejected has the reason "overloaded" or "circuit_open".
//   - retryhttp.waiting is the number of calls that are waiting now, by reason.
//   - retryhttp.wait.duration is each backoff and each wait for a permit,
//     in seconds. A backoff is recorded in full as it begins.
//
// Each names the host. No attribute holds a path, a query, userinfo or the text
// of an error.
//
// A nil provider means the global one, even if that is set later. Observe
// creates instruments, so keep the option and reuse it.
func Observe(provider metric.MeterProvider) retryhttp.Option {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
	var o observer
	var errs [5]error
	o.retries, errs[0] = meter.Int64Counter("retryhttp.retries",
		metric.WithUnit("{retry}"),
		metric.WithDescription("Retries, resumes and hedges that were sent."))
	o.saved, errs[1] = meter.Int64Counter("retryhttp.saved",
		metric.WithUnit("{call}"),
		metric.WithDescription("Calls and downloads that succeeded after a retry or a resume."))
	o.giveUps, errs[2] = meter.Int64Counter("retryhttp.give_ups",
		metric.WithUnit("{call}"),
		metric.WithDescription("Calls that ended in failure, without those that their callers canceled."))
	o.waiting, errs[3] = meter.Int64UpDownCounter("retryhttp.waiting",
		metric.WithUnit("{call}"),
		metric.WithDescription("Calls that are waiting for their next attempt."))
	o.waits, errs[4] = meter.Float64Histogram("retryhttp.wait.duration",
		metric.WithUnit("s"),
		metric.WithDescription("Waits before an attempt: in backoff, or queued for a permit."),
		metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120))
	if err := errors.Join(errs[:]...); err != nil {
		otel.Handle(err)
	}
	return retryhttp.Watch(o.record)
}

type observer struct {
	retries, saved, giveUps metric.Int64Counter
	waiting                 metric.Int64UpDownCounter
	waits                   metric.Float64Histogram
}

func (o *observer) record(e retryhttp.Event) {
	switch e.Kind {
	case retryhttp.EventWait:
		o.waiting.Add(e.Context, 1, metric.WithAttributes(buildWaitAttributes(e)...))
	case retryhttp.EventWake:
		o.waiting.Add(e.Context, -1, metric.WithAttributes(buildWaitAttributes(e)...))
	case retryhttp.EventSaved:
		o.saved.Add(e.Context, 1, metric.WithAttributes(buildTargetAttributes(e)...))
	case retryhttp.EventSend:
		e.Kind = retryhttp.EventRetry
		if e.Resuming {
			e.Kind = retryhttp.EventResume
		}
		o.retries.Add(e.Context, 1, metric.WithAttributes(buildStepAttributes(e)...))
	default:
		attrs := buildStepAttributes(e)
		o.countStep(e, metric.WithAttributes(attrs...))
		addToSpan(e, attrs)
	}
}

func (o *observer) countStep(e retryhttp.Event, labels metric.MeasurementOption) {
	switch e.Kind {
	case retryhttp.EventRetry, retryhttp.EventResume, retryhttp.EventQueue:
		o.waits.Record(e.Context, e.Delay.Seconds(), labels)
	case retryhttp.EventHedge:
		o.retries.Add(e.Context, 1, labels)
	case retryhttp.EventStop:
		if !wasCanceled(e) {
			o.giveUps.Add(e.Context, 1, labels)
		}
	}
}

func addToSpan(e retryhttp.Event, attrs []attribute.KeyValue) {
	span := trace.SpanFromContext(e.Context)
	if !span.IsRecording() {
		return
	}
	attrs = append(attrs, attemptKey.Int(e.Number))
	if e.Delay > 0 {
		attrs = append(attrs, delayKey.Float64(e.Delay.Seconds()))
	}
	span.AddEvent("retryhttp."+string(e.Kind), trace.WithAttributes(attrs...))
}
