// Package retryhttp makes HTTP clients and plain functions survive flaky
// networks and servers.
//
//	client := &http.Client{Transport: retryhttp.New(nil)}
//
// That client retries network errors, 5xx and 429, replays request bodies,
// honors Retry-After and resumes broken downloads. It repeats a write only on
// evidence that the server did not apply it, and a budget for each host keeps its
// retries from adding to an outage.
//
// One family of [Option] values configures a [Transport], some of its routes
// through [When], a single request through [WithPolicy], and any function
// through [Do].
//
// # Options by workload
//
//   - Attempts that hang: [HedgeSlowRequests].
//   - A backend that you can overload: [LimitConcurrency].
//   - Webhooks to many hosts: [UseCircuitBreaker].
//   - Batches against a quota: [Pace].
//   - Replicas: [Failover].
//   - Chains of services: [WrapHandler].
//
// # Terms
//
//   - A call is one request, from RoundTrip until it returns, or one use of Do.
//   - An attempt is one try within a call. A retry is any attempt but the first.
//   - The base is the RoundTripper that attempts are sent through.
//   - A failure is transient if another attempt could do better.
//   - A write is a request that is not safe to repeat: by default, a POST or
//     PATCH with no idempotency key. It is applied when the server acts on it.
//   - An origin is a scheme, host and port.
package retryhttp
