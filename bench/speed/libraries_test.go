package speed_test

import (
	"io"
	"net/http"
	"time"

	"github.com/PuerkitoBio/rehttp"
	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/hashicorp/go-retryablehttp"
	oras "oras.land/oras-go/v2/registry/remote/retry"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
)

// features is the set of things that a row asks of a library.
type features uint

const (
	retrying features = 1 << iota // at once, after a 503
	budgeted                      // with the retry put to a budget
	attemptTimeout
	observer
	contextPolicy
	resuming // under a strong ETag
	hedging
	inMemoryResponse // a response body that cannot block
	paceAndFailover
	routed
	stallTimeout
	bufferResponse
	spill
	adaptiveHedging
	concurrencyLimit
	circuitBreaker
	truncateOnce // every other response breaks half way
)

// optionalFeatures are those that a library may omit, and still do the row's work.
const optionalFeatures = inMemoryResponse | paceAndFailover | routed

func (f features) has(required features) bool { return f&required == required }

// unreachedDelay is a timeout or a hedging delay that no call reaches.
const unreachedDelay = time.Minute

const defaultBufferLimit = 8 << 20

type library struct {
	name      string
	supported features
	requires  features // it is absent from the rows without these
	// build takes a nil base to mean the library's default.
	build func(base http.RoundTripper, f features) http.RoundTripper
	// replays is checked by TestLibrary_EachBodyKind_ReplaysAsListed. It is nil if nothing is ever retried.
	replays func(kind bodyKind, size int64) bool
}

func (l library) supportsFeatures(f features) bool {
	return (l.supported | optionalFeatures).has(f) && f.has(l.requires)
}

func replaysAnyBody(bodyKind, int64) bool { return true }

var libraries = []library{
	{name: "bare", build: newBare, supported: ^retrying},
	{
		name: "retryhttp", build: newRetryhttp, supported: ^features(0),
		replays: func(kind bodyKind, size int64) bool { return kind != readOnce || size <= defaultBufferLimit },
	},
	{name: "retryablehttp", build: newRetryablehttp, supported: retrying | attemptTimeout | observer, replays: replaysAnyBody},
	{name: "failsafe", build: newFailsafe, supported: retrying | attemptTimeout | observer | adaptiveHedging | concurrencyLimit | circuitBreaker, replays: replaysAnyBody},
	{name: "rehttp", build: newRehttp, supported: retrying | attemptTimeout, replays: replaysAnyBody},
	{
		name: "oras", build: newOras, supported: retrying,
		replays: func(kind bodyKind, _ int64) bool { return kind == getBody },
	},
	{name: "hedgedhttp", build: newHedgedhttp, supported: hedging, requires: hedging},
}

func newBare(base http.RoundTripper, _ features) http.RoundTripper {
	if base == nil {
		return http.DefaultTransport
	}
	return base
}

func newRetryhttp(base http.RoundTripper, f features) http.RoundTripper {
	var opts []retryhttp.Option
	if f.has(retrying) {
		// Half of all attempts fail, so a budget would make parallel calls queue.
		opts = append(opts, retryhttp.Backoff(backoff.None()), retryhttp.Budget(f.has(budgeted)))
	}
	if f.has(attemptTimeout) {
		opts = append(opts, retryhttp.AttemptTimeout(unreachedDelay))
	}
	if f.has(observer) {
		opts = append(opts, retryhttp.Observe(func(retryhttp.Event) {}))
	}
	if f.has(hedging) {
		opts = append(opts, retryhttp.HedgeAfter(unreachedDelay))
	}
	for feature, more := range map[features][]retryhttp.Option{
		paceAndFailover:  {retryhttp.Pace(true), retryhttp.Failover(inProcessURL, "http://other.invalid")},
		routed:           {retryhttp.When(func(r *http.Request) bool { return r.Method == "GET" }, retryhttp.MaxAttempts(3))},
		stallTimeout:     {retryhttp.StallTimeout(unreachedDelay)},
		bufferResponse:   {retryhttp.BufferResponse(32 << 20)},
		spill:            {retryhttp.SpillTo("")},
		truncateOnce:     {retryhttp.Backoff(backoff.None()), retryhttp.ResumeWithoutValidator(true)},
		adaptiveHedging:  {retryhttp.HedgeSlowRequests(true)},
		concurrencyLimit: {retryhttp.LimitConcurrency(true)},
		circuitBreaker:   {retryhttp.UseCircuitBreaker(true)},
	} {
		if f.has(feature) {
			opts = append(opts, more...)
		}
	}
	return retryhttp.New(base, opts...)
}

func newRetryablehttp(base http.RoundTripper, f features) http.RoundTripper {
	client := retryablehttp.NewClient()
	client.Logger = nil
	if base != nil {
		client.HTTPClient.Transport = base
	}
	if f.has(retrying) {
		client.RetryWaitMin, client.RetryWaitMax = 0, 0
	}
	if f.has(attemptTimeout) {
		client.HTTPClient.Timeout = unreachedDelay
	}
	if f.has(observer) {
		client.RequestLogHook = func(retryablehttp.Logger, *http.Request, int) {}
	}
	return client.StandardClient().Transport
}

func newFailsafe(base http.RoundTripper, f features) http.RoundTripper {
	// It leaves a failed response open, which would leak a connection a retry.
	retry := failsafehttp.NewRetryPolicyBuilder().OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[*http.Response]) {
		if resp := e.LastResult(); resp != nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
		}
	})
	if f.has(observer) {
		retry.OnRetry(func(failsafe.ExecutionEvent[*http.Response]) {})
	}
	policies := []failsafe.Policy[*http.Response]{retry.Build()}
	switch {
	case f.has(attemptTimeout):
		policies = append(policies, timeout.New[*http.Response](unreachedDelay))
	case f.has(adaptiveHedging):
		policies = append(policies, hedgepolicy.NewWithDelayFunc(func(failsafe.ExecutionAttempt[*http.Response]) time.Duration { return unreachedDelay }))
	case f.has(concurrencyLimit):
		policies = append(policies, adaptivelimiter.NewBuilder[*http.Response]().WithLimits(100, 200, 100).Build())
	case f.has(circuitBreaker):
		policies = append(policies, circuitbreaker.NewWithDefaults[*http.Response]())
	}
	return failsafehttp.NewRoundTripper(base, policies...)
}

func newRehttp(base http.RoundTripper, f features) http.RoundTripper {
	delay := rehttp.ConstDelay(time.Second)
	if f.has(retrying) {
		delay = rehttp.ConstDelay(0)
	}
	transient := rehttp.RetryAny(rehttp.RetryTemporaryErr(), rehttp.RetryStatusInterval(500, 600))
	transport := rehttp.NewTransport(base, rehttp.RetryAll(rehttp.RetryMaxRetries(3), transient), delay)
	if f.has(attemptTimeout) {
		transport.PerAttemptTimeout = unreachedDelay
	}
	return transport
}

func newOras(base http.RoundTripper, f features) http.RoundTripper {
	transport := oras.NewTransport(base)
	if f.has(retrying) {
		policy := &oras.GenericPolicy{
			Retryable: oras.DefaultPredicate,
			Backoff:   func(int, *http.Response) time.Duration { return 0 },
			MaxRetry:  5,
		}
		transport.Policy = func() oras.Policy { return policy }
	}
	return transport
}

func newHedgedhttp(base http.RoundTripper, _ features) http.RoundTripper {
	transport, err := hedgedhttp.NewRoundTripper(unreachedDelay, 2, base)
	if err != nil {
		panic(err)
	}
	return transport
}
