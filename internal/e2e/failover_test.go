package e2e_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var threeOrigins = retryhttp.Failover("https://a.test", "https://b.test/", "https://c.test:443")

// newScriptByHost is a base that plays a step for each host's first letter, and else responds with 200.
func newScriptByHost(steps map[byte]testutil.RoundTripFunc) *testutil.Script {
	return testutil.NewScript(func(req *http.Request) (*http.Response, error) {
		if step := steps[req.URL.Host[0]]; step != nil {
			return step(req)
		}
		return testutil.RespondWithStatus(200)(req)
	})
}

// listVisitedHosts lists the first letters of the hosts that were sent to.
func listVisitedHosts(s *testutil.Script) (letters string) {
	for _, req := range s.Requests[:s.CountSends()] {
		letters += req.URL.Host[:1]
	}
	return letters
}

func TestFailover_Retry_GoesToNextOriginWithNoWait(t *testing.T) {
	down, unknown := testutil.RespondWithStatus(500), testutil.FailWith(&net.DNSError{IsNotFound: true})
	for name, c := range map[string]struct {
		url      string
		steps    map[byte]testutil.RoundTripFunc
		expected string
	}{
		"none, if the first works":  {"https://b.test/x", nil, "b"},
		"in order":                  {"https://a.test/x", map[byte]testutil.RoundTripFunc{'a': down, 'b': down}, "abc"},
		"round from the caller's":   {"https://C.test/x", map[byte]testutil.RoundTripFunc{'C': down}, "Ca"},
		"past a name that has gone": {"https://a.test/x", map[byte]testutil.RoundTripFunc{'a': unknown}, "ab"},
		"past a Retry-After":        {"https://a.test/x", map[byte]testutil.RoundTripFunc{'a': testutil.RespondWithStatus(503, "Retry-After", "3600")}, "ab"},
		"not after a 404":           {"https://a.test/x", map[byte]testutil.RoundTripFunc{'a': testutil.RespondWithStatus(404)}, "a"},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := newScriptByHost(c.steps)
			testutil.SendRequest(retryhttp.New(base, threeOrigins), testutil.NewGet(t, c.url))
			assert.Equal(t, c.expected, listVisitedHosts(base))
			assert.Zero(t, time.Since(base.StartTime))
		})
	}
}

func TestFailover_AllOriginsTried_RetriesWaitForRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := newScriptByHost(map[byte]testutil.RoundTripFunc{'a': testutil.RespondWithStatus(503, "Retry-After", "10"), 'b': testutil.RespondWithStatus(500), 'c': testutil.RespondWithStatus(500)})
		testutil.SendRequest(retryhttp.New(base, threeOrigins, testutil.UseConstantBackoff(time.Second)), testutil.NewGet(t, "https://a.test"))
		require.Equal(t, "abcabc", listVisitedHosts(base))
		assert.Zero(t, base.SendTimes[2])
		assert.GreaterOrEqual(t, base.SendTimes[3], 10*time.Second)
		assert.Equal(t, time.Second, base.SendTimes[5]-base.SendTimes[4])
	})
}

func TestFailover_RequestOutsideGroups_KeepsItsOrigin(t *testing.T) {
	for url, expected := range map[string]string{
		"https://z.test": "zzzzzz", "http://a.test": "aaaaaa", "https://a.test:8443": "aaaaaa", "https://x.test": "xyxyxy",
		"https://s.test": "ssssss", "http://p.test": "pspsps",
	} {
		testutil.RunVirtual(t, url, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(500))
			opts := []retryhttp.Option{threeOrigins, retryhttp.Failover("https://x.test", "https://y.test"), retryhttp.Failover("https://s.test", "http://p.test")}
			// With the default backoff, a probe of an ejected origin can be due at the last attempt.
			opts = append(opts, testutil.UseConstantBackoff(time.Second))
			testutil.SendRequest(retryhttp.New(base, opts...), testutil.NewGet(t, url, "Authorization", "Bearer t"))
			assert.Equal(t, expected, listVisitedHosts(base))
		})
	}
}

func TestFailover_HostHeaderAndTLSName_FollowTheOrigin(t *testing.T) {
	s := testutil.HTTP1.NewUnstartedServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		if r.Host == "a.test" {
			w.WriteHeader(429)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Host, r.TLS.ServerName, r.URL, r.Header.Get("Authorization"), string(body))
	})
	s.StartTLS()
	base := &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
		},
	}
	defer base.CloseIdleConnections()
	req := newPost(t.Context(), "https://a.test/p%2Fq?r=1", "Authorization", "t")
	actual := testutil.SendRequest(retryhttp.New(base, threeOrigins), req)
	assert.Equal(t, "b.test b.test /p%2Fq?r=1 t pay\n", actual.Text)
	assert.Equal(t, "b.test", actual.Request.URL.Host)
	assert.Equal(t, "a.test", req.URL.Host)
}

func TestFailover_InvalidOrigin_FailsEveryCall(t *testing.T) {
	for _, bad := range []string{"", "b.test", "ftp://b.test", "https://", "https://b.test/v1", "https://me:SECRET@b.test", "https://b.test?x", "https://b.test:x", " https://b.test"} {
		base, body := testutil.NewScript(testutil.RespondWithStatus(200)), testutil.NewReadOnceBody("x")
		actual := testutil.SendRequest(retryhttp.New(base, retryhttp.Failover("https://a.test", bad), threeOrigins), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body))
		require.ErrorContains(t, actual.Err, "Failover: origin 2 of 2 is invalid", bad)
		assert.NotContains(t, actual.Err.Error(), "SECRET")
		assert.Zero(t, base.CountSends())
		assert.EqualValues(t, 1, body.CloseCount.Load())
	}
}

func TestFailover_EventsErrorsAndLogs_NameTheOriginTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		events, req := new(testutil.EventRecorder), testutil.NewGet(t, "https://a.test")
		actual := testutil.SendRequest(retryhttp.New(testutil.FailWith(io.EOF), threeOrigins, retryhttp.MaxAttempts(2), events.AsOption(), testutil.LogTo(&log, slog.LevelWarn)), req)
		assert.ErrorContains(t, actual.Err, "GET b.test: gave up")
		assert.Contains(t, log.String(), "host=b.test")
		assert.Equal(t, "a.test b.test", events.Events[0].Host+" "+events.Events[1].Host)
		assert.Same(t, req, events.Events[1].Request)
	})
}

func TestFailover_Writes_FindARecoveredBackup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		startTime := time.Now()
		transport := retryhttp.New(testutil.DelayStep(10*ms, func(req *http.Request) (*http.Response, error) {
			return testutil.RespondWithStatus(map[bool]int{true: 200, false: 500}[req.URL.Host == "b.test" && time.Since(startTime) > 5*time.Second])(req)
		}), threeOrigins)
		for testutil.SendRequest(transport, newPost(t.Context(), "https://a.test")).Code != 200 {
			require.Less(t, time.Since(startTime), 20*time.Second)
		}
	})
}

func TestFailover_CanceledAttempts_DoNotEject(t *testing.T) {
	testutil.RunVirtual(t, "by their callers", func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(30*ms, testutil.RespondWithStatus(200)))
		transport := retryhttp.New(base, threeOrigins)
		for range 20 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(ms, cancel)
			testutil.SendRequest(transport, testutil.NewRequest(ctx, "GET", "https://a.test", nil))
			time.Sleep(time.Second)
		}
		assert.Equal(t, strings.Repeat("a", 20), listVisitedHosts(base))
	})
	testutil.RunVirtual(t, "as the losers of a hedge", func(t *testing.T) {
		base := testutil.NewScript(testutil.DelayStep(30*ms, testutil.RespondWithStatus(200)))
		transport := retryhttp.New(base, threeOrigins, hedged)
		for range 500 {
			testutil.SendRequest(transport, testutil.NewGet(t, "https://a.test"))
		}
		assert.Regexp(t, "^(a+b){40,}a*$", listVisitedHosts(base))
	})
}

func TestFailover_Hedge_GoesToAnotherOrigin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := newScriptByHost(map[byte]testutil.RoundTripFunc{'a': testutil.DelayStep(time.Hour, testutil.RespondWithStatus(200))})
		assert.Equal(t, 200, testutil.SendRequest(retryhttp.New(base, threeOrigins, hedged), testutil.NewGet(t, "https://a.test")).Code)
		assert.Equal(t, "ab", listVisitedHosts(base))
	})
}

func TestFailover_SteadyOrRarelyFailingOrigin_KeepsItsTraffic(t *testing.T) {
	for name, step := range map[string]func(call int) testutil.RoundTripFunc{
		"slow": func(call int) testutil.RoundTripFunc {
			return testutil.DelayStep(time.Second+time.Duration(call%7)*100*ms, testutil.RespondWithStatus(200))
		},
		"a stray 503": func(call int) testutil.RoundTripFunc {
			return testutil.DelayStep(10*ms, testutil.RespondWithStatus(map[bool]int{true: 503, false: 200}[call%20 == 0]))
		},
		"rate limits": func(int) testutil.RoundTripFunc { return testutil.RespondWithStatus(429) },
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			var calls sync.WaitGroup
			var steps []testutil.RoundTripFunc
			for call := range 1000 {
				steps = append(steps, step(call))
			}
			base := testutil.NewScript(steps...)
			transport := retryhttp.New(base, threeOrigins, retryhttp.MaxAttempts(1))
			for range steps {
				calls.Go(func() { testutil.SendRequest(transport, testutil.NewGet(t, "https://a.test")) })
				time.Sleep(10 * ms)
			}
			calls.Wait()
			assert.Equal(t, 1000, strings.Count(listVisitedHosts(base), "a"))
		})
	}
}

func TestFailover_OnlyDowngradeAvailable_UnknownHostIsFinal(t *testing.T) {
	base := testutil.NewScript(testutil.FailWith(&net.DNSError{IsNotFound: true}))
	testutil.SendRequest(retryhttp.New(base, testutil.NoBackoff, retryhttp.Failover("https://s.test", "http://p.test")), testutil.NewGet(t, "https://s.test"))
	assert.Equal(t, 1, base.CountSends())
}
