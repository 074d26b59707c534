package families_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/adaptivethrottler"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/timeout"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/bench/internal/peer"
	"github.com/retryhttp/retryhttp/internal/scenario/family"
)

type policy = failsafe.Policy[*http.Response]

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newClient(name string, opts ...retryhttp.Option) family.Client {
	return family.Client{Name: name, NewTransport: func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base, opts...) }}
}

var retryablehttpClient = family.Client{Name: "go-retryablehttp", NewTransport: peer.Retryablehttp}

// newFailsafeClient gives each transport its own policies, outermost first.
func newFailsafeClient(name string, constructors ...func() policy) family.Client {
	return family.Client{Name: "failsafe-go, " + name, NewTransport: func(base http.RoundTripper) http.RoundTripper {
		var policies []policy
		for _, newPolicy := range constructors {
			policies = append(policies, newPolicy())
		}
		transport := failsafehttp.NewRoundTripper(base, policies...)
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			// failsafe-go can leave a goroutine until the context ends, which synctest does not allow.
			ctx, cancel := context.WithCancel(req.Context())
			defer cancel()
			return transport.RoundTrip(req.WithContext(ctx))
		})
	}}
}

func isFailure(resp *http.Response, err error) bool { return err != nil || resp.StatusCode >= 429 }

func newRetryPolicy() policy {
	return failsafehttp.NewRetryPolicyBuilder().WithBackoff(100*time.Millisecond, 5*time.Second).WithJitterFactor(0.25).
		AbortOnErrors(circuitbreaker.ErrOpen, adaptivelimiter.ErrExceeded, adaptivethrottler.ErrExceeded).Build()
}

func newHedgePolicy() policy {
	return hedgepolicy.NewBuilderWithDelayQuantile[*http.Response](0.95, 100, 20).WithMaxHedges(2).Build()
}

func newLimiterPolicy() policy { return adaptivelimiter.NewWithDefaults[*http.Response]() }

func newThrottlerPolicy() policy {
	return adaptivethrottler.NewBuilder[*http.Response]().HandleIf(isFailure).Build()
}

func newBreakerPolicy() policy {
	return circuitbreaker.NewBuilder[*http.Response]().HandleIf(isFailure).WithFailureThreshold(8).WithDelay(10 * time.Second).Build()
}

// newOriginBreakerPolicy opens sooner, because its calls have another origin to go to.
func newOriginBreakerPolicy() policy {
	return circuitbreaker.NewBuilder[*http.Response]().HandleIf(isFailure).WithFailureThresholdRatio(2, 10).WithDelay(time.Minute).Build()
}

func newWebhookTimeoutPolicy() policy {
	return timeout.New[*http.Response](family.WebhookAttemptTimeout)
}

// separateByHost gives each host its own transport, since a failsafe-go policy has one state.
func separateByHost(client family.Client) family.Client {
	return family.Client{Name: client.Name, NewTransport: func(base http.RoundTripper) http.RoundTripper {
		var transports sync.Map
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			transport, _ := transports.LoadOrStore(req.URL.Host, client.NewTransport(base))
			return transport.(http.RoundTripper).RoundTrip(req)
		})
	}}
}

// addAttemptTimeout limits each attempt of client, as its http.Client's Timeout would.
func addAttemptTimeout(client family.Client) family.Client {
	return family.Client{Name: client.Name, NewTransport: func(base http.RoundTripper) http.RoundTripper {
		return client.NewTransport(roundTripFunc((&http.Client{Transport: base, Timeout: family.WebhookAttemptTimeout}).Do))
	}}
}

// failsafeFailoverClient uses the first origin whose breaker is closed. A GET that fails tries the next.
var failsafeFailoverClient = family.Client{Name: "failsafe-go, a breaker for each origin", NewTransport: func(base http.RoundTripper) http.RoundTripper {
	breakers := separateByHost(newFailsafeClient("", newOriginBreakerPolicy)).NewTransport(base)
	return roundTripFunc(func(req *http.Request) (resp *http.Response, err error) {
		for _, origin := range family.Origins {
			next := req.Clone(req.Context())
			next.URL, _ = url.Parse(origin + req.URL.Path)
			resp, err = breakers.RoundTrip(next)
			mayRepeat := req.Method == http.MethodGet || errors.Is(err, circuitbreaker.ErrOpen)
			if !isFailure(resp, err) || !mayRepeat || req.Context().Err() != nil {
				break
			}
		}
		return resp, err
	})
}}
