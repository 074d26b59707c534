package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

func TestTransient_StatusOrError_DecidesTheRetry(t *testing.T) {
	t.Parallel()
	const never, ifSafe, always = 0, 1, 2
	type row struct {
		failure testutil.RoundTripFunc
		when    int
	}
	rows := map[string]row{
		"a dial error":                               {testutil.FailWith(&net.OpError{Op: "dial", Err: io.EOF}), always},
		"a DNS timeout":                              {testutil.FailWith(&net.DNSError{IsTimeout: true}), always},
		"an unknown host":                            {testutil.FailWith(&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}), never},
		"EOF":                                        {testutil.FailWith(io.EOF), ifSafe},
		"a timeout below":                            {testutil.FailWith(context.DeadlineExceeded), ifSafe},
		"an unknown error":                           {testutil.FailWith(errors.New("unknown")), ifSafe},
		"Permanent":                                  {testutil.FailWith(fmt.Errorf("below: %w", retryhttp.Permanent(io.EOF))), never},
		"a rejected token fetch":                     {testutil.FailWith(fmt.Errorf("auth: %w", &testutil.ResponseError{Response: &http.Response{StatusCode: 401}})), never},
		"a 502 from a token server":                  {testutil.FailWith(&testutil.ResponseError{Response: &http.Response{StatusCode: 502}}), ifSafe},
		"503 with Via":                               {testutil.RespondWithStatus(503, "Via", "1.1 edge"), ifSafe},
		"503 with Proxy-Status":                      {testutil.RespondWithStatus(503, "Proxy-Status", "edge"), ifSafe},
		"503 from Envoy":                             {testutil.RespondWithStatus(503, "Server", "istio-envoy"), ifSafe},
		"503 from Envoy with Retry-After":            {testutil.RespondWithStatus(503, "Server", "envoy", "Retry-After", "0"), ifSafe},
		"503 with Retry-After":                       {testutil.RespondWithStatus(503, "Retry-After", "0"), always},
		"529 with Retry-After":                       {testutil.RespondWithStatus(529, "Retry-After-Ms", "5"), always},
		"503 with an invalid Retry-After":            {testutil.RespondWithStatus(503, "Retry-After", "soon"), ifSafe},
		"408 with Retry-After":                       {testutil.RespondWithStatus(408, "Retry-After", "0"), ifSafe},
		"503 that timed out":                         {testutil.RespondWithText(503, `{"error":"Request Timed-Out"}`), ifSafe},
		"503 that cannot be read":                    {testutil.RespondWithStatus(503, "Content-Encoding", "br"), ifSafe},
		"500 with Should-Retry false":                {testutil.RespondWithStatus(500, "X-Should-Retry", "false"), never},
		"429 with Should-Retry false":                {testutil.RespondWithStatus(429, "Stripe-Should-Retry", " False"), never},
		"500 with both Should-Retry values":          {testutil.RespondWithStatus(500, "X-Should-Retry", "true, false"), never},
		"500 with an invalid Should-Retry":           {testutil.RespondWithStatus(500, "X-Should-Retry", "maybe"), ifSafe},
		"409 with Should-Retry true":                 {testutil.RespondWithStatus(409, "X-Should-Retry", "true"), always},
		"500 with Should-Retry true":                 {testutil.RespondWithStatus(500, "Stripe-Should-Retry", "TRUE"), ifSafe},
		"201 with Should-Retry true and Retry-After": {testutil.RespondWithStatus(201, "X-Should-Retry", "true", "Retry-After", "0"), never},
	}
	for when, statuses := range map[int][]int{
		always: {425, 429},
		ifSafe: {408, 500, 502, 503, 529, 504, 507, 520, 599},
		never:  {200, 204, 304, 400, 401, 403, 404, 409, 413, 422, 501, 505, 511, 600},
	} {
		for _, status := range statuses {
			rows[fmt.Sprint(status)] = row{testutil.RespondWithStatus(status), when}
		}
	}
	for _, status := range []int{401, 403, 404} {
		rows[fmt.Sprint(status, " with Should-Retry true")] = row{testutil.RespondWithStatus(status, "X-Should-Retry", "true", "Retry-After", "0"), never}
	}
	for name, row := range rows {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			assert.Equal(t, row.when >= ifSafe, testutil.IsRetried(t, testutil.NewGet(t, testutil.MockURL), row.failure), "GET")
			write := testutil.NewRequest(t.Context(), "POST", testutil.MockURL, strings.NewReader("pay"))
			assert.Equal(t, row.when == always, testutil.IsRetried(t, write, row.failure), "POST")
		})
	}
}

func TestRetryIf_CustomRule_DoesNotOverrideWriteSafety(t *testing.T) {
	t.Parallel()
	singleRetryRule := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return a.Number == 1 })
	newWrite := func() *http.Request { return testutil.NewRequest(t.Context(), "POST", testutil.MockURL, nil) }

	assert.True(t, testutil.IsRetried(t, testutil.NewGet(t, testutil.MockURL), testutil.RespondWithStatus(404), singleRetryRule))
	assert.True(t, testutil.IsRetried(t, testutil.NewGet(t, testutil.MockURL), testutil.RespondWithStatus(202), singleRetryRule))
	assert.True(t, testutil.IsRetried(t, newWrite(), testutil.RespondWithStatus(403), singleRetryRule), "a 403 shows that the write was not applied")
	assert.False(t, testutil.IsRetried(t, newWrite(), testutil.RespondWithStatus(201), singleRetryRule))
	assert.False(t, testutil.IsRetried(t, testutil.NewGet(t, testutil.MockURL), testutil.RespondWithStatus(101), singleRetryRule))
	assert.False(t, testutil.IsRetried(t, testutil.NewGet(t, testutil.MockURL), testutil.FailWith(retryhttp.Permanent(io.EOF)), singleRetryRule))
	assert.False(t, testutil.IsRetried(t, testutil.NewGet(t, testutil.MockURL), testutil.RespondWithStatus(503), retryhttp.RetryIf(func(retryhttp.Attempt) bool { return false })))
}

func TestRetryOnStatus_AddedStatus_KeepsTheRuleInForce(t *testing.T) {
	t.Parallel()
	type options = []retryhttp.Option
	only410 := retryhttp.RetryIf(retryhttp.Status(410))
	for name, test := range map[string]struct {
		options  options
		method   string
		expected []int
	}{
		"no codes":             {options{retryhttp.RetryOnStatus()}, "GET", []int{503}},
		"default rule":         {options{retryhttp.RetryOnStatus(404)}, "GET", []int{404, 503}},
		"two uses":             {options{retryhttp.RetryOnStatus(404), retryhttp.RetryOnStatus(202, 501)}, "GET", []int{202, 404, 501, 503}},
		"before RetryIf":       {options{retryhttp.RetryOnStatus(404), only410}, "GET", []int{404, 410}},
		"after RetryIf":        {options{only410, retryhttp.RetryOnStatus(404)}, "GET", []int{404, 410}},
		"write may be applied": {options{retryhttp.RetryOnStatus(202, 401, 404, 501, 503)}, "POST", []int{401}},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			var retriedStatuses []int
			for _, status := range []int{200, 202, 401, 404, 410, 501, 503} {
				if testutil.IsRetried(t, testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil), testutil.RespondWithStatus(status), test.options...) {
					retriedStatuses = append(retriedStatuses, status)
				}
			}
			assert.Equal(t, test.expected, retriedStatuses)
		})
	}
}

func TestRetryOnStatus_InContext_AddsToTheTransportsCodes(t *testing.T) {
	t.Parallel()
	codes := []int{404}
	ctx := retryhttp.WithPolicy(retryhttptest.SkipWaits(t.Context()), retryhttp.RetryOnStatus(codes...))
	codes[0] = 400 // the option has its own copy
	base := retryhttptest.InjectFaults(testutil.RespondWithStatus(200), retryhttptest.ReturnStatus(404), retryhttptest.ReturnStatus(409))
	result := testutil.SendRequest(retryhttp.New(base, retryhttp.RetryOnStatus(409)), testutil.NewRequest(ctx, "GET", testutil.MockURL, nil))
	assert.Equal(t, 200, result.Code)
}

func TestRetryOnStatus_ErrorOfDoHoldsResponse_IsRetriedUnlessPermanent(t *testing.T) {
	t.Parallel()
	notFound := &testutil.ResponseError{Response: &http.Response{StatusCode: 404}}
	for err, expectedCalls := range map[error]int{notFound: 6, retryhttp.Permanent(notFound): 1} {
		callCount := 0
		_ = retryhttp.Do(retryhttptest.SkipWaits(t.Context()), newFailingFunc(&callCount, err), retryhttp.RetryOnStatus(404))
		assert.Equal(t, expectedCalls, callCount)
	}
}
