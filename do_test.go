package retryhttp_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func newFailingFunc(callCount *int, err error) func(context.Context) error {
	return func(context.Context) error {
		*callCount++
		return err
	}
}

func TestDo_ErrorKind_DecidesTheRetry(t *testing.T) {
	t.Parallel()
	innerDo := retryhttp.Do(t.Context(), newFailingFunc(new(int), io.EOF), testutil.NoBackoff)
	sendThroughClient := func(method string, opts ...retryhttp.Option) error {
		client := &http.Client{Transport: retryhttp.New(testutil.FailWith(io.EOF), append(opts, testutil.NoBackoff)...)}
		return testutil.CollectResult(client.Do(testutil.NewRequest(t.Context(), method, testutil.MockURL, nil))).Err
	}
	for name, test := range map[string]struct {
		err       error
		callCount int
	}{
		"an unknown error":                   {errors.New("unknown"), 6},
		"a network error":                    {&net.OpError{Op: "read", Err: io.EOF}, 6},
		"another context's timeout":          {context.DeadlineExceeded, 6},
		"an inner Do":                        {innerDo, 6},
		"a transport, retries off":           {sendThroughClient("GET", retryhttp.MaxAttempts(1)), 6},
		"a transport that gave up":           {sendThroughClient("GET"), 1},
		"the same, behind another":           {errors.Join(innerDo, sendThroughClient("GET")), 1},
		"a write that may be applied":        {sendThroughClient("POST"), 1},
		"Permanent":                          {errors.Join(io.EOF, fmt.Errorf("a: %w", retryhttp.Permanent(io.EOF))), 1},
		"a URL that resembles an error text": {&url.Error{Op: "Get", URL: "/x?http: ContentLength=9", Err: io.EOF}, 6},
		"an SDK's 404":                       {fmt.Errorf("load: %w", &testutil.ResponseError{Response: &http.Response{StatusCode: 404}}), 1},
		"an SDK's 401, joined":               {errors.Join(io.EOF, &testutil.ResponseError{Response: &http.Response{StatusCode: 401}}), 1},
		"an SDK's 503":                       {&testutil.ResponseError{Response: &http.Response{StatusCode: 503}}, 6},
		"no rows":                            {fmt.Errorf("load: %w", sql.ErrNoRows), 1},
		"a bad certificate":                  {&tls.CertificateVerificationError{Err: io.EOF}, 1},
		"an unknown authority":               {x509.UnknownAuthorityError{}, 1},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			callCount := 0
			err := retryhttp.Do(t.Context(), newFailingFunc(&callCount, test.err))
			assert.Equal(t, test.callCount, callCount)
			assert.ErrorIs(t, err, test.err)
			assert.Equal(t, test.callCount == 1, err == test.err, "only a first error that was never retryable is untouched")
		})
	}
	assert.NoError(t, retryhttp.Permanent(nil))
	assert.NoError(t, retryhttp.RetryAfter(nil, time.Second))
}

func TestDo_PolicyInContext_FollowsOnlyItsOwnOptions(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		callCount, startTime, events := 0, time.Now(), new(testutil.EventRecorder)
		ctx := retryhttp.WithPolicy(t.Context(), retryhttp.MaxAttempts(1))
		err := retryhttp.Do(ctx, newFailingFunc(&callCount, io.EOF), retryhttp.MaxAttempts(3), testutil.UseConstantBackoff(time.Second), events.AsOption())

		assert.EqualError(t, err, "retryhttp: gave up after 3 attempts (max_attempts): EOF")
		assert.Equal(t, 2*time.Second, time.Since(startTime), "no sleep after the last attempt")
		require.Equal(t, []string{"retry:backoff", "retry:backoff", "stop:max_attempts"}, events.ListSteps())
		assert.Equal(t, retryhttp.Attempt{Number: 3, Err: io.EOF}, events.Events[2].Attempt)

		callCount = 0
		err = retryhttp.Do(ctx, newFailingFunc(&callCount, io.EOF), retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return a.Number < 2 && a.Peek(1) == nil }))
		assert.EqualError(t, err, "retryhttp: gave up after 2 attempts (not_transient): EOF")

		startTime = time.Now()
		_ = retryhttp.Do(ctx, newFailingFunc(&callCount, retryhttp.RetryAfter(io.EOF, time.Minute)), retryhttp.MaxAttempts(2))
		assert.InDelta(t, 66, time.Since(startTime).Seconds(), 6)
	})
}

func TestDoValue_EachAttempt_HasItsNumberAndTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var numbers []int
		startTime := time.Now()
		value, err := retryhttp.DoValue(t.Context(), func(ctx context.Context) (string, error) {
			numbers = append(numbers, retryhttp.AttemptNumber(ctx))
			if len(numbers) < 3 {
				<-ctx.Done()
				return "partial", ctx.Err()
			}
			inner := testutil.SendRequest(retryhttp.New(testutil.NewScript(testutil.RespondWithStatus(503), testutil.RespondWithStatus(200))), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
			assert.Equal(t, 2, retryhttp.AttemptNumber(inner.Request.Context()))
			return "done", retryhttp.Do(ctx, func(ctx context.Context) error {
				assert.Equal(t, 1, retryhttp.AttemptNumber(ctx))
				return nil
			})
		}, retryhttp.AttemptTimeout(time.Second), testutil.NoBackoff)

		require.NoError(t, err)
		assert.Equal(t, "done", value)
		assert.Equal(t, []int{1, 2, 3}, numbers)
		assert.InDelta(t, 2, time.Since(startTime).Seconds(), 0.1)

		value, err = retryhttp.DoValue(t.Context(), func(context.Context) (string, error) { return "partial", io.EOF })
		assert.Empty(t, value)
		assert.ErrorIs(t, err, io.EOF)
	})
}

func TestDo_ContextCanceled_Stops(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		callCount, startTime := 0, time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		err := retryhttp.Do(ctx, newFailingFunc(&callCount, io.EOF), testutil.UseConstantBackoff(10*time.Second))
		assert.ErrorIs(t, err, io.EOF)
		assert.ErrorIs(t, err, context.Canceled)
		assert.EqualError(t, err, "retryhttp: gave up after 1 attempt (canceled): EOF: context canceled")
		assert.Equal(t, 50*time.Millisecond, time.Since(startTime))

		assert.ErrorIs(t, retryhttp.Do(ctx, newFailingFunc(&callCount, nil)), context.Canceled)
		assert.Equal(t, 1, callCount, "it is never called on a canceled context")
	})
}

func TestDo_FunctionPanics_PropagatesThePanic(t *testing.T) {
	t.Parallel()
	var attempt context.Context
	assert.PanicsWithValue(t, "test panic", func() {
		_ = retryhttp.Do(t.Context(), func(ctx context.Context) error { attempt = ctx; panic("test panic") }, retryhttp.AttemptTimeout(time.Hour))
	})
	assert.Error(t, attempt.Err(), "the attempt's context is released")
}

func TestDo_ManyAttempts_UsesConstantMemory(t *testing.T) {
	const attempts = 100_000
	var heapGrowth int64
	before := testutil.MeasureHeap()
	require.NoError(t, retryhttp.Do(t.Context(), func(ctx context.Context) error {
		if retryhttp.AttemptNumber(ctx) < attempts {
			return errors.New("again")
		}
		heapGrowth = testutil.MeasureHeap() - before
		return nil
	}, testutil.NoBackoff, retryhttp.MaxAttempts(attempts)))
	assert.Less(t, heapGrowth, int64(attempts))
}

func TestDo_UnknownHost_IsNotRetried(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(testutil.FailWith(&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}))
		err := retryhttp.Do(t.Context(), func(ctx context.Context) error {
			return testutil.CollectResult(testutil.NewClient(retryhttp.New(base)).Do(testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))).Err
		})
		require.ErrorAs(t, err, new(*net.DNSError))
		assert.Equal(t, 1, base.CountSends())
	})
}

func TestDo_ErrorHoldsResponse_ReadsTheResponse(t *testing.T) {
	t.Parallel()
	run := func(transport http.RoundTripper) {
		_ = retryhttp.Do(context.Background(), func(ctx context.Context) error {
			return &testutil.ResponseError{Response: testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", testutil.MockURL, nil)).Response}
		}, retryhttp.MaxAttempts(2))
	}
	testutil.RunVirtual(t, "Retry-After", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(429, "Retry-After", "10"))
		run(base)
		assert.GreaterOrEqual(t, base.SendTimes[1], 10*time.Second)
	})
	testutil.RunVirtual(t, "that a transport has given up on it", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503))
		run(retryhttp.New(base))
		assert.Equal(t, 6, base.CountSends())
	})
}
