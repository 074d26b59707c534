package load_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/stretchr/testify/assert"
	oras "oras.land/oras-go/v2/registry/remote/retry"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/bench/internal/peer"
	"github.com/retryhttp/retryhttp/internal/scenario"
)

type library struct {
	name   string
	client scenario.Client
}

// Each is at its defaults, but that failsafe-go has no budget unless asked for one.
var retriers = []library{
	{"retryhttp", func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base) }},
	{"go-retryablehttp", peer.Retryablehttp},
	{"oras-go", func(base http.RoundTripper) http.RoundTripper { return oras.NewTransport(base) }},
	{"AWS SDK", func(base http.RoundTripper) http.RoundTripper { return peer.AWS(base, retry.NewStandard()) }},
	{"failsafe-go, budget", func(base http.RoundTripper) http.RoundTripper {
		return failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().WithBudget(budget.New()).Build())
	}},
}

const hedgeDelay = 20 * time.Millisecond

var hedgers = []library{
	{"HedgeAfter(20 ms)", func(base http.RoundTripper) http.RoundTripper {
		return retryhttp.New(base, retryhttp.HedgeAfter(hedgeDelay))
	}},
	{"HedgeAtQuantile(0.95)", func(base http.RoundTripper) http.RoundTripper {
		return retryhttp.New(base, retryhttp.HedgeAtQuantile(0.95))
	}},
	{"hedgedhttp, 20 ms", func(base http.RoundTripper) http.RoundTripper {
		transport, err := hedgedhttp.NewRoundTripper(hedgeDelay, 2, base)
		if err != nil {
			panic(err)
		}
		return transport
	}},
	{"No hedging", scenario.NoRetries},
}

func TestRetriers_FlakyServer_Retry(t *testing.T) {
	flaky := scenario.Scenario{Server: scenario.NewFlakyServer(0.1), RoundTrip: 10 * time.Millisecond, Rate: 50, Length: 10 * time.Second}
	for _, lib := range retriers {
		assert.Greater(t, flaky.Run(t, lib.client).ComputeSendsPerCall(), 1.0, lib.name)
	}
}

func TestPlainBackoff_Outage_SendsAsRetryablehttpDoes(t *testing.T) {
	outage := scenario.Scenario{Server: scenario.NewOutageServer(20*time.Second, 0), RoundTrip: 10 * time.Millisecond, Workers: 1, Cold: true, Length: 21 * time.Second}
	assert.Equal(t, outage.Run(t, retriers[1].client).Sends, outage.Run(t, scenario.PlainBackoff).Sends)
}
