// Package otelretry connects retryhttp to OpenTelemetry:
//
//	client := &http.Client{Transport: retryhttp.New(otelretry.Base(nil), otelretry.Observe(nil))}
//
// [Observe] records metrics and span events, for a transport or for
// [retryhttp.Do]. [Base] gives each attempt a span. Either works without the
// other.
package otelretry
