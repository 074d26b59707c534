package migration

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/snippet"
)

func TestGuideQuotesEveryTranslationExactly(t *testing.T) {
	snippet.AssertQuoted(t, "migrating.md")
}

func TestClientWaitsAsLong(t *testing.T) {
	restart := script{drop, reply(503), ok}.same(t, before("GET"), after("GET"))
	assert.Equal(t, seconds(0, 1, 3), restart.times())
	assert.Equal(t, "200", restart.Outcome)

	for retryMax, took := range map[int]time.Duration{0: 0, 3: 7 * time.Second, 10: 181 * time.Second, 30: 781 * time.Second} {
		t.Run(fmt.Sprint("RetryMax ", retryMax), func(t *testing.T) {
			outage := script{reply(500)}.same(t,
				before("PUT", passthrough, func(c *retryablehttp.Client) { c.RetryMax = retryMax }),
				func(base *http.Client) (*http.Response, error) { return clientAfter(base, retryMax).Do(request("PUT")) })

			assert.Len(t, outage.Arrivals, retryMax+1)
			assert.Equal(t, took, outage.Took)
		})
	}
}

func TestEachOptionOfTheClientIsNeeded(t *testing.T) {
	with := func(opts ...retryhttp.Option) record {
		return script{reply(500)}.run(t, func(base *http.Client) (*http.Response, error) {
			return retryhttp.Wrap(base, opts...).Get(target)
		})
	}
	assert.Less(t, with(retryhttp.MaxAttempts(4)).Took, 1200*time.Millisecond)
	assert.Len(t, with(retryhttp.MaxAttempts(11), jitterAfter(time.Minute, time.Minute)).Arrivals, 2, "MaxElapsed")
}

func TestLinearJitterWithoutARangeWaitsTheSame(t *testing.T) {
	for _, high := range seconds(0, 2) {
		outage := script{reply(500)}.same(t,
			before("GET", passthrough, func(c *retryablehttp.Client) { jitterBefore(c, 2*time.Second, high) }),
			after("GET", jitterAfter(2*time.Second, high)))
		assert.Equal(t, seconds(0, 2, 6, 12), outage.times())
	}
}

func TestLinearJitterDrawsFromTheSameRanges(t *testing.T) {
	const low, high, calls = time.Second, 3 * time.Second, 300
	for name, do := range map[string]call{
		"before": before("GET", func(c *retryablehttp.Client) { jitterBefore(c, low, high) }),
		"after":  after("GET", jitterAfter(low, high)),
	} {
		t.Run(name, func(t *testing.T) {
			var waits [3][]time.Duration
			for i := range calls {
				at := script{reply(500)}.run(t, func(base *http.Client) (*http.Response, error) {
					time.Sleep(time.Duration(i)) // go-retryablehttp seeds its jitter with the clock
					return do(base)
				}).times()
				require.Len(t, at, 4)
				for retry := range waits {
					waits[retry] = append(waits[retry], (at[retry+1]-at[retry])/time.Duration(retry+1))
				}
			}
			for _, drawn := range waits {
				slices.Sort(drawn)
				assert.True(t, low <= drawn[0] && drawn[calls-1] <= high, "from %v to %v", drawn[0], drawn[calls-1])
				assert.InDelta(t, low, drawn[0], float64(high-low)/10)
				assert.InDelta(t, (low+high)/2, drawn[calls/2], float64(high-low)/5)
				assert.InDelta(t, high, drawn[calls-1], float64(high-low)/10)
			}
		})
	}
}

func TestABackoffThatReadsTheResponseIsWaitFor(t *testing.T) {
	asked := func(resp *http.Response) time.Duration { return must(time.ParseDuration(resp.Header.Get("X-Wait"))) }
	limited := script{reply(429, "X-Wait: 10s"), ok}

	was := limited.run(t, before("GET", func(c *retryablehttp.Client) {
		c.Backoff = func(_, _ time.Duration, _ int, resp *http.Response) time.Duration { return asked(resp) }
	}))
	is := limited.run(t, after("GET", retryhttp.WaitFor(func(a retryhttp.Attempt) time.Duration { return asked(a.Response) })))

	assert.Equal(t, seconds(0, 10), was.times())
	assert.InDelta(t, 11*time.Second, is.Took, float64(time.Second), "up to a fifth longer")
}

func TestRuleRepeatsARefusedPOST(t *testing.T) {
	actual := script{reply(412), reply(429), reply(412), ok}.same(t, before("POST", ruleBefore), after("POST", ruleAfter()...))
	assert.Len(t, actual.Arrivals, 4)
}

func TestOldRuleRetriesWhatDefaultRetryPolicyDid(t *testing.T) {
	failures := map[string]http.HandlerFunc{"a lost reply": drop}
	for _, status := range []int{0, 200, 400, 401, 404, 408, 409, 425, 429, 500, 501, 502, 503, 505, 511, 599, 600, 999} {
		failures[fmt.Sprint(status)] = raw(fmt.Sprintf("HTTP/1.1 %03d Status\r\nContent-Length: 0\r\n\r\n", status))
	}
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			script{failure}.same(t, before("POST", passthrough), after("POST", retryhttp.RetryIf(oldRule), retryhttp.Idempotent(true)))
		})
	}
	t.Run("an unknown host", func(t *testing.T) {
		actual := script{ok}.same(t,
			func(base *http.Client) (*http.Response, error) { return old(base).Get("http://unknown.test") },
			func(base *http.Client) (*http.Response, error) {
				return clientAfter(base, 3, retryhttp.RetryIf(oldRule)).Get("http://unknown.test")
			})
		assert.Equal(t, 7*time.Second, actual.Took)
	})
}

func TestGivingUpIsAnErrorWithTheAttemptCount(t *testing.T) {
	for _, tc := range []struct {
		last    int
		outcome string
	}{{503, "error"}, {404, "404"}, {200, "200"}} {
		var was, is error
		actual := script{reply(500), reply(tc.last)}.same(t,
			func(base *http.Client) (resp *http.Response, _ error) {
				resp, was = old(base).Get(target)
				return resp, was
			},
			func(base *http.Client) (resp *http.Response, _ error) {
				resp, is = doOrFail(clientAfter(base, 3), request("GET"))
				return resp, is
			})

		assert.Equal(t, tc.outcome, actual.Outcome)
		assert.Equal(t, fmt.Sprint(was), fmt.Sprint(is))
	}
}

func TestErrorWithoutAResponseHasTheAttemptCount(t *testing.T) {
	script{drop}.run(t, func(base *http.Client) (*http.Response, error) {
		_, was := old(base).Get(target)
		resp, is := doOrFail(clientAfter(base, 3), request("GET"))

		gaveUp, _ := errors.AsType[*retryhttp.Error](is)
		assert.ErrorContains(t, was, fmt.Sprintf("giving up after %d attempt(s)", gaveUp.Attempts))
		return resp, is
	})
}

func TestLoggerReportsTheSameWaits(t *testing.T) {
	var was, is strings.Builder
	script{drop, reply(500)}.same(t,
		before("GET", passthrough, func(c *retryablehttp.Client) { loggerBefore(c, log.New(&was, "", 0)) }),
		after("GET", loggerAfter(log.New(&is, "", 0))))

	waits := regexp.MustCompile(`retrying in \w+`)
	assert.Equal(t, waits.FindAllString(was.String(), -1), waits.FindAllString(is.String(), -1))
	assert.Contains(t, is.String(), "[DEBUG] api.test: retrying in 4s\n[ERR] api.test: stopped after 4 attempt(s): max_attempts\n")
}

func TestHookSeesEveryAttempt(t *testing.T) {
	actual := script{reply(500), drop, ok}.same(t, before("PUT", hookBefore), func(base *http.Client) (*http.Response, error) {
		return after("PUT")(&http.Client{Transport: hookAfter(base.Transport)})
	})
	assert.Equal(t, "2", actual.Arrivals[2].Retry)
}

func TestPrepareRetry_BothLibraries_ChangeOnlyRetries(t *testing.T) {
	sign := func(req *http.Request) error {
		req.Header.Set("X-Retry", "signed")
		return nil
	}
	actual := script{reply(500), drop, ok}.same(t, before("PUT", prepareBefore(sign)), after("PUT", prepareAfter(sign)))
	assert.Empty(t, actual.Arrivals[0].Retry)
	assert.Equal(t, "signed", actual.Arrivals[2].Retry)
}

func TestAClientForEachRequestIsAPolicyForEach(t *testing.T) {
	actual := script{drop}.same(t,
		func(base *http.Client) (*http.Response, error) {
			return perRequestBefore(base, must(retryablehttp.FromRequest(request("GET"))), 1)
		},
		func(base *http.Client) (*http.Response, error) {
			return perRequestAfter(clientAfter(base, 3), request("GET"), 1)
		})
	assert.Len(t, actual.Arrivals, 2)
}

func TestAResponseHandlerThatReadsTheBodyIsBufferResponse(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n"
	actual := script{raw(head + "fir"), raw(head + "second")}.same(t,
		func(base *http.Client) (*http.Response, error) {
			req := must(retryablehttp.NewRequest("GET", target, nil))
			req.SetResponseHandler(func(resp *http.Response) error {
				defer resp.Body.Close()
				body, err := io.ReadAll(resp.Body)
				resp.Body = io.NopCloser(strings.NewReader(string(body)))
				return err
			})
			return old(base).Do(req)
		},
		after("GET", retryhttp.BufferResponse(1<<20)))
	assert.Equal(t, "200 second", actual.Outcome)
}
