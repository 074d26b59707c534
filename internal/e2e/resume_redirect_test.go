package e2e_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// newExpiringLinkBase redirects registry.test to a link that serves 100 kB once and then
// expires. The first link is on cdn.test and serves content. Every later one is at laterURL
// and serves laterContent.
func newExpiringLinkBase(content, laterURL, laterContent string) *testutil.Script {
	linkURL := "https://cdn.test/blob"
	linkCount := 0
	expiredLink := ""
	return testutil.NewScript(func(req *http.Request) (*http.Response, error) {
		if req.URL.Host == "registry.test" {
			linkCount++
			if linkCount > 1 {
				linkURL = laterURL
				content = laterContent
			}
			return testutil.RespondWithStatus(307, "Location", fmt.Sprint(linkURL, "?", linkCount))(req)
		}
		if req.URL.RawQuery == expiredLink {
			return testutil.RespondWithStatus(403)(req)
		}
		expiredLink = req.URL.RawQuery
		return respondWithContent(content, 100_000, "ETag", contentETag)(req)
	})
}

func TestResume_ExpiredLink_IsRenewedOnVisitedHostsOnly(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(24, 300_000)
	isRegistry := func(req *http.Request) bool { return req.URL.Host == "registry.test" }
	for name, test := range map[string]struct {
		laterURL   string
		option     retryhttp.Option
		isComplete bool
	}{
		"same host":                   {laterURL: "https://cdn.test/blob", isComplete: true},
		"registry in failover group":  {laterURL: "https://cdn.test/blob", option: retryhttp.Failover("http://plain.test", "https://registry.test"), isComplete: true},
		"other host":                  {laterURL: "https://forbidden.test/blob"},
		"other port":                  {laterURL: "https://cdn.test:8443/blob"},
		"other scheme":                {laterURL: "http://cdn.test/blob"},
		"first URL is not idempotent": {laterURL: "https://cdn.test/blob", option: retryhttp.When(isRegistry, retryhttp.Idempotent(false))},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := newExpiringLinkBase(content, test.laterURL, content)
			client := &http.Client{Transport: retryhttp.New(base, test.option), CheckRedirect: func(req *http.Request, _ []*http.Request) error {
				if req.URL.Host != "cdn.test" {
					return errors.New("forbidden host")
				}
				return nil
			}}
			result := testutil.CollectResult(client.Do(testutil.NewGet(t, "https://registry.test/v2/blob", "Authorization", "Bearer t", "X-Api-Key", "k")))

			if test.isComplete {
				assertDownloaded(t, content, result)
			} else {
				assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, result)
			}
			for _, req := range base.Requests {
				assert.Contains(t, []string{"https://registry.test", "https://cdn.test"}, req.URL.Scheme+"://"+req.URL.Host)
				assert.Equal(t, isRegistry(req), req.Header.Get("Authorization") != "", req.URL)
				assert.Equal(t, "k", req.Header.Get("X-Api-Key"), req.URL)
			}
		})
	}
}

func TestResume_RegistryQuotaSpent_DoesNotDelayLink(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(29, 150_000)
		base := newExpiringLinkBase(content, "https://cdn.test/blob", content)
		spendsQuota := modifyStepResponse(base.RoundTrip, func(resp *http.Response) {
			if resp.StatusCode == 307 && base.CountSends() > 1 {
				resp.Header.Set("X-RateLimit-Remaining", "0")
				resp.Header.Set("X-RateLimit-Reset", "1800")
			}
		})
		client := retryhttp.Wrap(testutil.NewClient(spendsQuota), retryhttp.Pace(true))
		assertDownloaded(t, content, testutil.CollectResult(client.Get("https://registry.test")))
		assert.Less(t, time.Since(base.StartTime), time.Second)
	})
}

func TestResume_SameETagAtOtherURL_Fails(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(26, 300_000)
	other := testutil.GenerateRandomBytes(27, 300_000)
	testutil.RunVirtual(t, "renewed link", func(t *testing.T) {
		client := testutil.NewClient(retryhttp.New(newExpiringLinkBase(content, "https://cdn.test/next", other)))
		assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, testutil.CollectResult(client.Get("https://registry.test/latest")))
	})
	testutil.RunVirtual(t, "failover in the base", func(t *testing.T) {
		origins := map[string]http.RoundTripper{
			"api.test":    testutil.NewScript(respondWithContent(content, 100_000, "ETag", contentETag), testutil.RespondWithStatus(500)),
			"mirror.test": respondWithContent(other, noTruncation, "ETag", contentETag),
		}
		base := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) { return origins[req.URL.Host].RoundTrip(req) })
		result := downloadThrough(t, retryhttp.New(base, retryhttp.Failover("http://api.test", "http://mirror.test")))
		assert.Error(t, result.ReadErr)
		assert.True(t, strings.HasPrefix(content, result.Text))
	})
}

func TestResume_RedirectedRequestWithReadOnceBody_IsNotRenewed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(1, 100_000)
		base := testutil.NewScript(
			testutil.RespondWithStatus(302, "Location", "/link"),
			respondWithContent(content, 50_000, "ETag", contentETag),
			testutil.RespondWithStatus(403),
		)
		req := testutil.NewRequest(t.Context(), "GET", testutil.MockURL, testutil.NewReadOnceBody("query"))
		assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, testutil.CollectResult(testutil.NewClient(retryhttp.New(base)).Do(req)))
		for _, later := range base.Requests[1:] {
			assert.Equal(t, "/link", later.URL.Path)
		}
	})
}
