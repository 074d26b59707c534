package e2e_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func failThirdAttempt(_ *http.Request, previous retryhttp.Attempt) error {
	if previous.Number == 2 {
		return errors.New("cannot prepare attempt 3")
	}
	return nil
}

func peekThenApplyDefaultRule(a retryhttp.Attempt) bool {
	a.PeekWithTimeout(3, time.Second)
	return retryhttp.Transient(a)
}

// chooseRandomOptions returns up to three options.
func chooseRandomOptions(random *rand.Rand) (opts []retryhttp.Option) {
	for range random.IntN(4) {
		opts = append(opts, chooseRandomly(random, retryhttp.Pace(true), retryhttp.Failover("http://a.test", "http://b.test"),
			retryhttp.MaxAttempts(1), retryhttp.Idempotent(true),
			retryhttp.Idempotent(false), retryhttp.AttemptTimeout(time.Second), retryhttp.StallTimeout(time.Second),
			retryhttp.HedgeAfter(10*ms), retryhttp.BufferResponse(100), retryhttp.NotApplied(retryhttp.Status(503)),
			retryhttp.HedgeSlowRequests(true), retryhttp.LimitConcurrency(true), retryhttp.UseCircuitBreaker(true),
			retryhttp.RetryOnStatus(404), retryhttp.ResumeWithoutValidator(true), retryhttp.PrepareRetry(failThirdAttempt),
			retryhttp.RetryIf(peekThenApplyDefaultRule)))
	}
	return opts
}

func TestOptionMix_StackedTransportsAndFailures_CloseEachBodyOnce(t *testing.T) {
	for seed := range uint64(2000) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var mu sync.Mutex
			var bodies []*testutil.TrackedBody
			trackBody := func(text io.Reader) *testutil.TrackedBody {
				mu.Lock()
				defer mu.Unlock()
				bodies = append(bodies, &testutil.TrackedBody{Reader: text})
				return bodies[len(bodies)-1]
			}
			var steps []testutil.RoundTripFunc
			for range 4 {
				status := chooseRandomly(random, 200, 200, 404, 412, 429, 500, 503)
				isTruncated := random.IntN(4) == 0
				respond := func(req *http.Request) (*http.Response, error) {
					if isTruncated {
						return testutil.RespondWithBody(status, trackBody(newTruncatedReader("bo")))(req)
					}
					return testutil.RespondWithBody(status, trackBody(strings.NewReader("body")))(req)
				}
				steps = append(steps, testutil.DelayStep(chooseRandomly(random, ms, 20*ms, 3*time.Second),
					chooseRandomly(random, respond, respond, respond, testutil.FailWith(io.EOF), testutil.FailWith(&net.OpError{Op: "dial", Err: io.EOF}))))
			}
			var transport http.RoundTripper = testutil.NewScript(steps...)
			for range 1 + random.IntN(2) {
				transport = retryhttp.New(transport, chooseRandomOptions(random)...)
			}
			method := chooseRandomly(random, "GET", "PUT", "POST")
			header := chooseRandomly(random, "Idempotency-Key", "If-Match", "Other")
			bodyKind := random.IntN(3)
			opts := chooseRandomOptions(random)
			call := func(ctx context.Context) error {
				ctx, cancel := context.WithTimeout(retryhttp.WithPolicy(ctx, opts...), time.Minute)
				defer cancel()
				body := []io.Reader{nil, strings.NewReader("pay"), nil}[bodyKind]
				if bodyKind == 2 {
					body = trackBody(strings.NewReader("pay"))
				}
				result := testutil.SendRequest(transport, testutil.NewRequest(ctx, method, "http://a.test", body, header, "1"))
				return errors.Join(result.Err, result.ReadErr)
			}
			if random.IntN(2) == 0 {
				_ = call(t.Context())
			} else {
				_ = retryhttp.Do(t.Context(), call)
			}

			time.Sleep(time.Hour)
			synctest.Wait()
			for i, body := range bodies {
				require.EqualValues(t, 1, body.CloseCount.Load(), "seed %d, body %d", seed, i)
			}
		})
	}
}
