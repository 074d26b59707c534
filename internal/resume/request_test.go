package resume

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildRanged_CallerConditions_AreReplaced(t *testing.T) {
	t.Parallel()
	header := []string{"Accept", "*/*", "Range", "bytes=0-9", "If-Range", `"0"`, "If-None-Match", `"0"`, "If-Modified-Since", oldDate}
	request := resumeRequest{template: newGet("https://api.test/", header...)}
	assert.Equal(t, newHeader("Accept", "*/*", "Range", "bytes=5-9", "If-Range", `"1"`), request.buildRanged(t.Context(), "bytes=5-9", `"1"`).Header)
	assert.Equal(t, newHeader("Accept", "*/*", "Range", "bytes=5-9"), request.buildRanged(t.Context(), "bytes=5-9", "").Header)
	assert.Equal(t, newHeader(header...), request.buildFull(t.Context()).Header)
}

// newRedirectedGet returns the last request of a chain of redirects through urls. The Hop header of each is its URL.
func newRedirectedGet(urls ...string) *http.Request {
	var last *http.Request
	for _, url := range urls {
		req := newGet(url, "Hop", url)
		if last != nil {
			req.Response = &http.Response{Request: last}
		}
		last = req
	}
	return last
}

func TestStartRenewal_Chain_RestartsAtFirstSafeHop(t *testing.T) {
	t.Parallel()
	redirectedPost := newRedirectedGet("https://a.test/", "https://b.test/")
	redirectedPost.Response.Request.Method = "POST"
	for name, test := range map[string]struct {
		last         *http.Request
		expectedHost string // empty if no renewal starts
	}{
		"no redirect":         {newRedirectedGet("https://a.test/"), ""},
		"two redirects":       {newRedirectedGet("https://a.test/", "https://b.test/", "https://c.test/"), "a.test"},
		"unsafe first hop":    {newRedirectedGet("https://unsafe.test/", "https://b.test/", "https://c.test/"), "b.test"},
		"unsafe previous hop": {newRedirectedGet("https://a.test/", "https://unsafe.test/", "https://c.test/"), ""},
		"redirected POST":     {redirectedPost, ""},
	} {
		fetcher := &scriptedFetcher{unsafeHost: "unsafe.test"}
		request := resumeRequest{template: test.last}
		assert.Equal(t, test.expectedHost != "", request.startRenewal(test.last, fetcher), name)
		assert.Equal(t, cmp.Or(test.expectedHost, test.last.URL.Host), request.template.URL.Host, name)
		assert.False(t, request.startRenewal(test.last, fetcher), "%s: a second renewal", name)
	}
}

func TestFollowRedirect_Location_MustBeOnVisitedHost(t *testing.T) {
	t.Parallel()
	last := newRedirectedGet("https://api.test/1", "https://cdn.test/1", "https://cdn.test/2")
	for location, expectedHop := range map[string]string{
		"https://cdn.test/new":      "https://cdn.test/2",
		"/relative":                 "https://api.test/1",
		"https://other.test/":       "",
		"https://sub.cdn.test/":     "",
		"https://cdn.test:8443/new": "",
		"http://cdn.test/new":       "",
		"%":                         "",
		"":                          "",
	} {
		request := resumeRequest{template: last}
		require.True(t, request.startRenewal(last, new(scriptedFetcher)))
		isFollowed := request.followRedirect(location, new(scriptedFetcher))
		if assert.Equal(t, expectedHop != "", isFollowed, location) && isFollowed {
			assert.Equal(t, expectedHop, request.template.Header.Get("Hop"))
			assert.True(t, strings.HasSuffix(request.template.URL.String(), location))
		}
	}
}

func TestFollowRedirect_Loop_EndsAtLimit(t *testing.T) {
	t.Parallel()
	last := newRedirectedGet("https://api.test/1", "https://api.test/2")
	request := resumeRequest{template: last}
	assert.False(t, request.followRedirect("/loop", new(scriptedFetcher)), "before a renewal")
	require.True(t, request.startRenewal(last, new(scriptedFetcher)))
	for count := range maxRedirects + 1 {
		assert.Equal(t, count < maxRedirects, request.followRedirect("/loop", new(scriptedFetcher)))
	}
}
