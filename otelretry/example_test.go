package otelretry_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/otelretry"
)

func Example() {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	recorder := tracetest.NewSpanRecorder()
	tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("example")

	client := &http.Client{Transport: retryhttp.New(otelretry.Base(nil), otelretry.Observe(nil))}

	ctx, checkout := tracer.Start(context.Background(), "checkout")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		log.Panic(err)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close() // ends the last attempt's span
	checkout.End()

	for _, span := range recorder.Ended() {
		fmt.Println(span.Name())
		attrs := attribute.NewSet(span.Attributes()...)
		if count, ok := attrs.Value("http.request.resend_count"); ok {
			fmt.Println("  resend count", count.AsInt64())
		}
		for _, event := range span.Events() {
			fmt.Println("  event", event.Name)
		}
	}
	// Output:
	// GET
	// GET
	//   resend count 1
	// checkout
	//   event retryhttp.retry
}
