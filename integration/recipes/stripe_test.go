package recipes_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v87"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

func stripeClient(s *server) *stripe.Client {
	return recipes.Stripe("fake", stripe.BackendConfig{
		URL:             &s.URL,
		EnableTelemetry: new(false),
		LeveledLogger:   &stripe.LeveledLogger{Level: stripe.LevelNull},
	})
}

func pay(t *testing.T, client *stripe.Client) (*stripe.PaymentIntent, error) {
	return client.V1PaymentIntents.Create(newFastContext(t), &stripe.PaymentIntentCreateParams{Amount: stripe.Int64(950), Currency: new("eur")})
}

func stripeError(status int, headers ...string) http.HandlerFunc {
	return reply(status, `{"error":{"type":"api_error","message":"the reason"}}`, headers...)
}

func TestStripeKeepsOneKeyAcrossAttempts(t *testing.T) {
	s := serve(t, drop, stripeError(500), stripeError(409, "Stripe-Should-Retry: true"), reply(200, `{"id":"pi_1"}`))
	client := stripeClient(s)

	for range 2 {
		payment, err := pay(t, client)
		require.NoError(t, err)
		assert.Equal(t, "pi_1", payment.ID)
	}

	require.Equal(t, times(5, "amount=950&currency=eur"), s.bodies())
	keys := s.headers("Idempotency-Key")
	assert.Equal(t, times(4, keys[0]), keys[:4])
	assert.NotEqual(t, keys[0], keys[4], "the second payment has its own key")
}

func TestStripeGivesUpWithItsOwnError(t *testing.T) {
	for name, tc := range map[string]struct {
		reply    http.HandlerFunc
		requests int
	}{
		"outage":            {stripeError(500), defaultAttempts},
		"declined":          {stripeError(402), 1},
		"told not to retry": {stripeError(500, "Stripe-Should-Retry: false"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, tc.reply)

			_, err := pay(t, stripeClient(s))

			var typed *stripe.Error
			require.ErrorAs(t, err, &typed)
			assert.Equal(t, "the reason", typed.Msg)
			assert.Equal(t, tc.requests, s.count())
		})
	}
}

func TestStripeAddsNoAttemptsAfterNetworkErrors(t *testing.T) {
	s := serve(t, drop)

	_, err := pay(t, stripeClient(s))

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, defaultAttempts, s.count())
}

// The SDK gives a GET an empty body that is not http.NoBody.
func TestStripeReadIsRetriedWithoutGainingABody(t *testing.T) {
	s := serve(t, stripeError(500), reply(200, `{"id":"pi_1"}`))

	payment, err := stripeClient(s).V1PaymentIntents.Retrieve(newFastContext(t), "pi_1", nil)

	require.NoError(t, err)
	assert.Equal(t, "pi_1", payment.ID)
	assert.Equal(t, times(2, ""), s.bodies())
}
