package migration

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

// through changes the client that do is given.
func through(do call, changes ...func(*http.Client) *http.Client) call {
	return func(base *http.Client) (*http.Response, error) {
		for _, change := range changes {
			base = change(base)
		}
		return do(base)
	}
}

func withJar(c *http.Client) *http.Client     { c.Jar = must(cookiejar.New(nil)); return c }
func withTimeout(c *http.Client) *http.Client { c.Timeout = 5 * time.Second; return c }

func (r record) cookies() (sent []string) {
	for _, a := range r.Arrivals {
		sent = append(sent, a.Cookie)
	}
	return sent
}

func TestACookieSetByAFailureReachesTheRetry(t *testing.T) {
	sticky := script{reply(503, "Set-Cookie: s=1"), ok}

	actual := sticky.same(t, through(before("GET"), withJar), through(after("GET"), withJar, perAttempt))

	assert.Equal(t, []string{"", "s=1"}, actual.cookies())
	assert.Equal(t, []string{"", ""}, sticky.run(t, through(after("GET"), withJar)).cookies(), "with the jar above")
}

func TestCookiesDoNotPileUpFromOneRetryToTheNext(t *testing.T) {
	bareDo := func(c *http.Client) *http.Client { return &http.Client{Transport: roundTripFunc(c.Do)} }
	for name, below := range map[string]func(*http.Client) *http.Client{"perAttempt": perAttempt, "Client.Do itself": bareDo} {
		actual := script{reply(503, "Set-Cookie: s=1")}.run(t, through(after("GET"), withJar, below))
		assert.Equal(t, []string{"", "s=1", "s=1", "s=1"}, actual.cookies(), name)
	}
}

func TestACookieThatAFailureReplacesIsSentNoMore(t *testing.T) {
	isLoggedIn := func(c *http.Client) *http.Client {
		c.Jar.SetCookies(must(url.Parse(target)), []*http.Cookie{{Name: "s", Value: "0"}})
		return c
	}
	actual := script{reply(503, "Set-Cookie: s=1"), ok}.run(t, through(after("GET"), withJar, isLoggedIn, perAttempt))
	assert.Equal(t, []string{"s=0", "s=1"}, actual.cookies())
}

func TestARetryStartsFromTheFirstURL(t *testing.T) {
	moved := script{reply(302, "Location: /moved"), reply(503), ok}

	actual := moved.same(t, before("GET"), through(after("GET"), perAttempt))

	assert.Equal(t, "/thing", actual.Arrivals[2].Path)
	assert.Equal(t, "/moved", moved.run(t, after("GET")).Arrivals[2].Path, "with the redirects above")
}

func TestRedirectsEndTheSameWay(t *testing.T) {
	declining := func(c *http.Client) *http.Client {
		c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return c
	}
	moved := script{reply(307, "Location: /moved"), ok}

	assert.Equal(t, "200", moved.same(t, before("POST"), through(after("POST"), perAttempt)).Outcome)
	assert.Equal(t, "error", moved[:1].same(t, before("GET"), through(after("GET"), perAttempt)).Outcome, "a loop")
	assert.Equal(t, "307", moved.run(t, through(after("GET"), declining, perAttempt)).Outcome)
}

func TestARuleThatLooksForAURLError(t *testing.T) {
	isURLError := func(err error) bool { _, is := errors.AsType[*url.Error](err); return is }
	rule := retryhttp.RetryIf(func(a retryhttp.Attempt) bool { return isURLError(a.Err) })
	flaky := script{drop, ok}

	actual := flaky.same(t,
		before("GET", func(c *retryablehttp.Client) {
			c.CheckRetry = func(_ context.Context, _ *http.Response, err error) (bool, error) { return isURLError(err), nil }
		}),
		through(after("GET", rule), perAttempt))

	assert.Equal(t, "200", actual.Outcome)
	assert.Equal(t, "error", flaky.run(t, after("GET", rule)).Outcome, "a transport's error is not wrapped yet")
}

func TestTimeoutAppliesToEachAttempt(t *testing.T) {
	slow := script{hang, hang, ok}
	was := through(before("GET"), withTimeout)

	actual := slow.same(t, was, through(after("GET"), withTimeout, perAttempt))
	slow.same(t, was, after("GET", retryhttp.AttemptTimeout(5*time.Second)))

	assert.Equal(t, seconds(0, 6, 13), actual.times())
	assert.Len(t, slow.run(t, through(after("GET"), withTimeout)).Arrivals, 1, "with the timeout above")
}

func TestAStalledBodyEndsInTime(t *testing.T) {
	stalls := script{func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, "part")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-req.Context().Done():
		case <-time.After(time.Hour):
		}
	}}
	was := through(before("POST"), withTimeout)
	headers, body := retryhttp.AttemptTimeout(5*time.Second), retryhttp.StallTimeout(5*time.Second)

	actual := stalls.same(t, was, through(after("POST"), withTimeout, perAttempt))
	stalls.same(t, was, after("POST", headers, body))

	assert.Equal(t, "error", actual.Outcome)
	assert.Equal(t, 5*time.Second, actual.Took)
	assert.Equal(t, time.Hour, stalls.run(t, after("POST", headers)).Took, "AttemptTimeout alone")
}

func TestErrorMatchesTheBareClients(t *testing.T) {
	type responds struct{ NetError, Timeout, Temporary bool }
	answersOf := func(client *http.Client) responds {
		_, err := client.Get(target)
		urlErr, _ := errors.AsType[*url.Error](err)
		_, isNetError := urlErr.Err.(net.Error) //nolint:errorlint // old code asserts the type, without unwrapping
		return responds{isNetError, urlErr.Timeout(), urlErr.Temporary()}
	}
	for name, failure := range map[string]error{
		"a timeout":           &net.OpError{Op: "dial", Err: context.DeadlineExceeded},
		"a passing DNS fault": &net.OpError{Op: "dial", Err: &net.DNSError{IsTemporary: true}},
		"an unknown host":     &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}},
		"a refusal":           &net.OpError{Op: "dial", Err: errors.New("connection refused")},
	} {
		script{ok}.run(t, func(*http.Client) (*http.Response, error) {
			bare := &http.Client{Transport: roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, failure })}
			expected := answersOf(bare)
			assert.True(t, expected.NetError)
			assert.Equal(t, expected, answersOf(clientAfter(bare, 3)), name)
			return nil, failure
		})
	}
}

func TestAResponseAtOnceNamesTheCallersRequest(t *testing.T) {
	for _, req := range []*http.Request{request("GET"), request("POST"), must(http.NewRequest("POST", target, plainReader()))} {
		script{ok}.run(t, func(base *http.Client) (*http.Response, error) {
			resp, err := clientAfter(base, 3).Do(req)
			require.NoError(t, err)
			assert.Same(t, req, resp.Request)
			return resp, err
		})
	}
}
