package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

const firstOrigin, secondOrigin = "http://a.test", "http://b.test"

var errDialRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

func routeByHost(a, b http.RoundTripper) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		if req.URL.Host == "a.test" {
			return a.RoundTrip(req)
		}
		return b.RoundTrip(req)
	}
}

func sendGetWithTimeout(t *testing.T, transport http.RoundTripper, timeout time.Duration) testutil.Result {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	return testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", firstOrigin, nil))
}

func TestHedgeGets4xx_OriginalSuccessIsReturned(t *testing.T) {
	for _, status := range []int{400, 401, 403} {
		testutil.RunVirtual(t, fmt.Sprint(status), func(t *testing.T) {
			base := testutil.NewScript(testutil.DelayStep(2*time.Second, testutil.RespondWithStatus(200)), testutil.RespondWithStatus(status))
			assert.Equal(t, 200, sendGetWithTimeout(t, retryhttp.New(base, retryhttp.HedgeSlowRequests(true)), 3*time.Second).Code)
		})
	}
}

func TestHedgeHangs_RetryIsSentBeforeDeadline(t *testing.T) {
	for name, option := range map[string]retryhttp.Option{"off": nil, "HedgeAfter": retryhttp.HedgeAfter(100 * time.Millisecond)} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			startTime := time.Now()
			first := testutil.DelayStep(200*time.Millisecond, testutil.RespondWithStatus(503))
			base := testutil.NewScript(first, func(req *http.Request) (*http.Response, error) {
				if time.Since(startTime) < 200*time.Millisecond {
					return testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200))(req)
				}
				return testutil.RespondWithStatus(200)(req)
			})
			result := sendGetWithTimeout(t, retryhttp.New(base, option), 30*time.Second)
			assert.Equal(t, 200, result.Code, "err %v after %v", result.Err, time.Since(startTime))
		})
	}
}

func TestFailoverWithDeadSecondary_OutlastsPrimaryRestart(t *testing.T) {
	for name, option := range map[string]retryhttp.Option{"off": nil, "Failover": retryhttp.Failover(firstOrigin, secondOrigin)} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			startTime := time.Now()
			primary := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
				if elapsed := time.Since(startTime); elapsed > 0 && elapsed < 6*time.Second {
					return nil, errDialRefused
				}
				return testutil.RespondWithStatus(200)(req)
			})
			secondary := testutil.NewScript(testutil.FailWith(errDialRefused))
			transport := retryhttp.New(routeByHost(primary, secondary), option)
			require.Equal(t, 200, sendGetWithTimeout(t, transport, time.Minute).Code)
			time.Sleep(time.Second)
			result := sendGetWithTimeout(t, transport, time.Minute)
			assert.Equal(t, 200, result.Code, "primary %v secondary %v", primary.SendTimes, secondary.SendTimes)
		})
	}
}

func TestHedgeWithFailover_KeepsRetryAfterOfDroppedCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := testutil.NewScript(testutil.DelayStep(200*time.Millisecond, testutil.RespondWithStatus(429, "Retry-After", "10")), testutil.RespondWithStatus(200))
		b := testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "600"))
		sendGetWithTimeout(t, retryhttp.New(routeByHost(a, b), retryhttp.Failover(firstOrigin, secondOrigin), retryhttp.HedgeAfter(100*time.Millisecond)), time.Minute)
		require.Len(t, a.SendTimes, 2)
		assert.GreaterOrEqual(t, a.SendTimes[1], 10*time.Second)
	})
}

func TestHedgeGetsQuotaReset_KeepsRetryAfterOfOriginal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(200*time.Millisecond, testutil.RespondWithStatus(503, "Retry-After", "60")),
			testutil.RespondWithStatus(429, "X-RateLimit-Limit", "100", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "3000"), testutil.RespondWithStatus(200))
		sendGetWithTimeout(t, retryhttp.New(base, retryhttp.HedgeAfter(100*time.Millisecond)), time.Hour)
		require.Len(t, base.SendTimes, 3)
		assert.GreaterOrEqual(t, base.SendTimes[2], time.Minute)
	})
}

func TestPrepareRetryWithFailover_KeepsRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "10"), testutil.RespondWithStatus(200))
		signURL := retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) (err error) {
			next.URL, err = next.URL.Parse(firstOrigin + "/?signature=new")
			return err
		})
		sendGetWithTimeout(t, retryhttp.New(routeByHost(a, testutil.RespondWithStatus(200)), retryhttp.Failover(firstOrigin, secondOrigin), signURL), time.Minute)
		require.Len(t, a.SendTimes, 2)
		assert.GreaterOrEqual(t, a.SendTimes[1], 10*time.Second)
	})
}

func TestPrepareRetryChangesIdempotencyKey_WriteIsAppliedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.FailWith(io.ErrUnexpectedEOF), testutil.RespondWithStatus(201))
		replaceHeaders := retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
			next.Header = testutil.NewHeader("Authorization", "new")
			return nil
		})
		testutil.SendRequest(retryhttp.New(base, replaceHeaders), testutil.NewRequest(t.Context(), "POST", firstOrigin, strings.NewReader("x"), "Idempotency-Key", "k1"))
		for _, req := range base.Requests {
			assert.Equal(t, "k1", req.Header.Get("Idempotency-Key"))
		}
	})
}

func TestPrepareRetryChangesHost_PermitIsForThatHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var transport *retryhttp.Transport
		inFlight := map[string]int{}
		b := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			for _, host := range transport.ReadStats().Hosts {
				inFlight[host.Host] = host.InFlightCount
			}
			return testutil.RespondWithStatus(200)(req)
		})
		transport = retryhttp.New(routeByHost(testutil.RespondWithStatus(503), b), retryhttp.LimitConcurrency(true),
			retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error { next.URL.Host = "b.test"; return nil }))
		sendGetWithTimeout(t, transport, time.Minute)
		assert.Equal(t, map[string]int{"a.test": 0, "b.test": 1}, inFlight)
	})
}

func TestPrepareRetryWithOneConnection_DoesNotDeadlock(t *testing.T) {
	for name, option := range map[string]retryhttp.Option{"off": nil, "UseCircuitBreaker": retryhttp.UseCircuitBreaker(true)} {
		t.Run(name, func(t *testing.T) {
			var requestCount atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if requestCount.Add(1) == 1 {
					w.WriteHeader(503)
					_, _ = w.Write(make([]byte, 2<<20))
				}
			}))
			defer server.Close()
			base := &http.Transport{MaxConnsPerHost: 1}
			defer base.CloseIdleConnections()
			fetchToken := retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
				return testutil.SendRequest(base, testutil.NewRequest(next.Context(), "GET", server.URL+"/token", nil)).Err
			})
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			assert.NoError(t, testutil.SendRequest(retryhttp.New(base, fetchToken, option), testutil.NewRequest(ctx, "GET", server.URL, nil)).Err)
		})
	}
}

func TestCircuitBreakerWithQuotaEstimate_SendsProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(403, "X-RateLimit-Limit", "100", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "3000"), testutil.RespondWithStatus(200))
		transport := retryhttp.New(base, retryhttp.UseCircuitBreaker(true))
		testutil.SendRequest(transport, testutil.NewGet(t, firstOrigin, "Authorization", "tenant1"))
		rejectedCount := 0
		for range 59 {
			time.Sleep(time.Second)
			if testutil.SendRequest(transport, testutil.NewGet(t, firstOrigin, "Authorization", "tenant2")).Err != nil {
				rejectedCount++
			}
		}
		assert.Less(t, rejectedCount, 59)
	})
}

func TestCircuitBreakerWithOlderSuccess_KeepsRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(time.Second, testutil.RespondWithStatus(200)), testutil.RespondWithStatus(503, "Retry-After", "30"))
		transport := retryhttp.New(base, retryhttp.UseCircuitBreaker(true), retryhttp.MaxAttempts(1))
		go sendGetWithTimeout(t, transport, time.Minute)
		time.Sleep(100 * time.Millisecond)
		sendGetWithTimeout(t, transport, time.Minute)
		time.Sleep(2 * time.Second)
		assert.Equal(t, retryhttp.ReasonCircuitOpen, testutil.GetErrorReason(sendGetWithTimeout(t, transport, time.Minute).Err))
	})
}

func TestRulePanicsInHedge_ClosesEarlierResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := &testutil.TrackedBody{Reader: testutil.NewStalledBody()}
		base := testutil.NewScript(testutil.DelayStep(time.Second, testutil.RespondWithStatus(200)), testutil.RespondWithBody(503, body))
		rule := retryhttp.RetryIf(func(a retryhttp.Attempt) bool {
			if a.Response.StatusCode == 200 {
				panic("rule")
			}
			return true
		})
		assert.Panics(t, func() {
			sendGetWithTimeout(t, retryhttp.New(base, rule, retryhttp.HedgeAfter(100*time.Millisecond)), time.Minute)
		})
		assert.EqualValues(t, 1, body.CloseCount.Load())
		_ = body.Close()
	})
}

func TestLimitConcurrencyDuringRestart_LosesNoCall(t *testing.T) {
	for _, on := range []bool{false, true} {
		testutil.RunVirtual(t, fmt.Sprint(on), func(t *testing.T) {
			startTime := time.Now()
			transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				if elapsed := time.Since(startTime); elapsed > 10*time.Second && elapsed < 17*time.Second {
					return testutil.DelayStep(5*time.Millisecond, testutil.RespondWithStatus(503))(req)
				}
				return testutil.DelayStep(100*time.Millisecond, testutil.RespondWithStatus(200))(req)
			}), retryhttp.LimitConcurrency(on))
			var lostCount atomic.Int64
			var group sync.WaitGroup
			for range 2000 {
				group.Go(func() {
					if sendGetWithTimeout(t, transport, time.Minute).Code != 200 {
						lostCount.Add(1)
					}
				})
				time.Sleep(20 * time.Millisecond)
			}
			group.Wait()
			assert.Zero(t, lostCount.Load())
		})
	}
}

func TestLimitConcurrencyWithOneFailingRoute_LosesNoOtherCall(t *testing.T) {
	for _, failure := range []string{"503", "504", "hang"} {
		for _, on := range []bool{false, true} {
			testutil.RunVirtual(t, fmt.Sprint(failure, on), func(t *testing.T) {
				transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
					switch {
					case req.URL.Path != "/broken":
						return testutil.DelayStep(100*time.Millisecond, testutil.RespondWithStatus(200))(req)
					case failure == "503":
						return testutil.DelayStep(5*time.Millisecond, testutil.RespondWithStatus(503))(req)
					case failure == "504":
						return testutil.DelayStep(time.Second, testutil.RespondWithStatus(504))(req)
					default:
						return testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200))(req)
					}
				}), retryhttp.LimitConcurrency(on))
				var lostCount atomic.Int64
				var group sync.WaitGroup
				for i := range 3000 {
					group.Go(func() {
						ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
						defer cancel()
						path := []string{"/ok", "/broken", "/broken"}[i%3]
						if testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", firstOrigin+path, nil)).Code != 200 && path == "/ok" {
							lostCount.Add(1)
						}
					})
					time.Sleep(20 * time.Millisecond)
				}
				group.Wait()
				assert.Zero(t, lostCount.Load())
			})
		}
	}
}

func TestPrepareRetryChangesHost_RetryAfterDoesNotPauseOriginalHost(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(500), testutil.RespondWithStatus(429, "Retry-After", "60"), testutil.RespondWithStatus(200))
		useMirror := retryhttp.PrepareRetry(func(next *http.Request, _ retryhttp.Attempt) error {
			next.URL.Host = "mirror.test"
			return nil
		})
		transport := retryhttp.New(base, retryhttp.Pace(true), retryhttp.MaxAttempts(2), useMirror)
		assert.Equal(t, 429, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)

		startTime := time.Now()
		assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL)).Code)
		assert.Zero(t, time.Since(startTime))
	})
}
