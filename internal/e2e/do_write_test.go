package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestDo_WriteMayHaveBeenApplied_IsNotRepeated(t *testing.T) {
	t.Parallel()
	delayedResponse := testutil.DelayStep(time.Hour, testutil.RespondWithStatus(201))
	for name, test := range map[string]struct {
		base                          testutil.RoundTripFunc
		client, inner, attemptTimeout time.Duration
		wrap                          func(error) error
	}{
		"Client.Timeout":   {base: delayedResponse, client: time.Second},
		"an inner context": {base: delayedResponse, inner: time.Second},
		"AttemptTimeout":   {base: delayedResponse, attemptTimeout: time.Second},
		"a 201 with a cut body": {base: func(req *http.Request) (*http.Response, error) {
			return testutil.RespondWithBody(201, newTruncatedReader("{"))(req)
		}},
		"a 502, in its own error": {base: testutil.RespondWithStatus(502)},
		"an error that it joins":  {base: testutil.FailWith(io.EOF), wrap: func(err error) error { return errors.Join(io.EOF, err) }},
		"an error that it hides":  {base: testutil.FailWith(io.EOF), wrap: func(err error) error { return errors.New(err.Error()) }},
	} {
		for _, declared := range []string{"nothing", "Do", "the request"} {
			testutil.RunVirtual(t, name+", declaring "+declared, func(t *testing.T) {
				base, opts := testutil.NewScript(test.base), []retryhttp.Option{retryhttp.AttemptTimeout(test.attemptTimeout)}
				if declared == "Do" {
					opts = append(opts, retryhttp.Idempotent(true))
				}
				client := &http.Client{Transport: retryhttp.New(base), Timeout: test.client}
				err := retryhttp.Do(t.Context(), func(ctx context.Context) error {
					if declared == "the request" {
						ctx = retryhttp.WithPolicy(ctx, retryhttp.Idempotent(true))
					}
					ctx, cancel := context.WithTimeout(ctx, max(test.inner, time.Duration(1-test.inner.Seconds())*2*time.Hour))
					defer cancel()
					result := testutil.CollectResult(client.Do(newPost(ctx, testutil.MockURL)))
					if test.wrap != nil {
						return test.wrap(result.Err)
					}
					return errors.Join(result.Err, result.ReadErr, fmt.Errorf("status %d", result.Code))
				}, opts...)
				require.Error(t, err)
				assert.Equal(t, declared == "nothing", base.CountSends() == 1, "%d sends", base.CountSends())
			})
		}
	}
}

func TestDo_RequestsChangedNothing_IsRepeated(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method string
		base   testutil.RoundTripFunc
	}{"a read": {"GET", testutil.RespondWithStatus(200)}, "a PUT": {"PUT", testutil.RespondWithStatus(200)}, "a rejected write": {"POST", testutil.RespondWithStatus(429)}} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(test.base)
			_ = retryhttp.Do(t.Context(), func(ctx context.Context) error {
				testutil.SendRequest(retryhttp.New(base, retryhttp.MaxAttempts(1)), testutil.NewRequest(ctx, test.method, testutil.MockURL, nil))
				return io.EOF
			})
			assert.Equal(t, 6, base.CountSends())
		})
	}
}

func TestDo_WriteInsideInnerDo_StopsTheOuterDo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(201))
		err := retryhttp.Do(t.Context(), func(ctx context.Context) error {
			return errors.Join(io.EOF, retryhttp.Do(ctx, func(ctx context.Context) error {
				return testutil.SendRequest(retryhttp.New(base), newPost(ctx, testutil.MockURL)).Err
			}))
		})
		assert.Equal(t, retryhttp.ReasonNotIdempotent, testutil.GetErrorReason(err))
		assert.Equal(t, 1, base.CountSends())
	})
}

func TestDo_KeyedWrite_IsRepeatedOnlyWithTheSameKey(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		key           func(run int) string
		expectedSends int
	}{
		"one key":            {func(int) string { return "k" }, 6},
		"a key for each run": {func(run int) string { return fmt.Sprint("k", run) }, 1},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(201))
			_ = retryhttp.Do(t.Context(), func(ctx context.Context) error {
				return errors.Join(io.EOF, testutil.SendRequest(retryhttp.New(base), newPost(ctx, testutil.MockURL, "Idempotency-Key", test.key(retryhttp.AttemptNumber(ctx)))).Err)
			})
			assert.Equal(t, test.expectedSends, base.CountSends())
		})
	}
}

// doWithFreshKeys retries a function that makes a key for each run, as SDKs do, and
// sends its write sendCount times.
func doWithFreshKeys(t *testing.T, transport http.RoundTripper, url string, sendCount int) error {
	return retryhttp.Do(t.Context(), func(ctx context.Context) (err error) {
		run := fmt.Sprint(retryhttp.AttemptNumber(ctx))
		for range sendCount {
			result := testutil.SendRequest(transport, newPost(ctx, url+"?time="+run, "Idempotency-Key", run))
			if result.Code == 200 {
				return nil
			}
			err = errors.Join(io.EOF, result.Err)
		}
		return err
	}, testutil.NoBackoff)
}

func TestDo_NewKey_IsAllowedOnlyIfEverySendWasRejected(t *testing.T) {
	t.Parallel()
	singleAttempt := retryhttp.MaxAttempts(1)
	for first, expectedSends := range map[int]int{429: 3, 504: 2} {
		testutil.RunVirtual(t, fmt.Sprint("the function sends again after ", first), func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(first), testutil.RespondWithStatus(429), testutil.RespondWithStatus(200))
			_ = doWithFreshKeys(t, retryhttp.New(base, singleAttempt), testutil.MockURL, 2)
			assert.Equal(t, expectedSends, base.CountSends())
		})
	}
	testutil.RunVirtual(t, "a transport above sends again", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(504), testutil.RespondWithStatus(429), testutil.RespondWithStatus(200))
		_ = doWithFreshKeys(t, retryhttp.New(retryhttp.New(base, singleAttempt), retryhttp.MaxAttempts(2)), testutil.MockURL, 1)
		assert.Equal(t, 2, base.CountSends())
	})
}

func TestDo_ResendByNetHTTPIsRejected_NewKeyIsNotAllowed(t *testing.T) {
	t.Parallel()
	for name, dialFails := range map[string]bool{"no connection": true, "a 429": false} {
		t.Run(name, func(t *testing.T) {
			var dialCount, newKeyCount atomic.Int64
			server := testutil.HTTP1.StartServer(t, holdFirstRequests(1, func(n int64, w http.ResponseWriter, r *http.Request) {
				switch {
				case n == 1:
					panic(http.ErrAbortHandler)
				case r.Header.Get("Idempotency-Key") == "1":
					w.WriteHeader(429)
				default:
					newKeyCount.Add(1)
				}
			}))
			server.Base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				if dialCount.Add(1) == 2 && dialFails {
					return nil, &net.OpError{Op: "dial", Err: io.EOF}
				}
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			openIdleConnections(t, server.Base, server.URL, 1)

			err := doWithFreshKeys(t, retryhttp.New(server.Base, retryhttp.MaxAttempts(1)), server.URL, 1)
			assert.ErrorContains(t, err, "another idempotency key")
			assert.Zero(t, newKeyCount.Load())
		})
	}
}

func TestDo_ConditionalChangeWithNoResponse_IsNotRepeated(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		base          testutil.RoundTripFunc
		header        []string
		expectedSends int
	}{
		"no response":       {testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)), []string{"If-Match", contentETag}, 1},
		"a conflict":        {testutil.RespondWithStatus(412), []string{"If-Match", contentETag}, 6},
		"with no condition": {testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200)), nil, 6},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(test.base)
			client := &http.Client{Transport: retryhttp.New(base), Timeout: time.Second}
			_ = retryhttp.Do(t.Context(), func(ctx context.Context) error {
				return errors.Join(io.EOF, testutil.CollectResult(client.Do(testutil.NewRequest(ctx, "PUT", testutil.MockURL, nil, test.header...))).Err)
			})
			assert.Equal(t, test.expectedSends, base.CountSends())
		})
	}
}
