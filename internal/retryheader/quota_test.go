package retryheader_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const (
	date = "Mon, 04 Jan 2027 12:00:00 GMT"
	unix = 1799064000
	s    = time.Second
)

var now = time.Unix(unix, 0)

// newHeader reads lines as they are on the wire, and adds a Date.
func newHeader(lines ...string) http.Header {
	header := http.Header{"Date": {date}}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

func readQuotas(header http.Header, arrival time.Time) []retryheader.Quota {
	return retryheader.ReadReport(&http.Response{StatusCode: 200, Header: header}, arrival).Quotas
}

// describeQuota writes a quota as "remaining/limit", then whatever else is known.
func describeQuota(q retryheader.Quota) string {
	text := fmt.Sprintf("%g/%g", q.Remaining, q.Limit)
	if q.Weighted {
		text += " weighted"
	}
	if q.Window > 0 {
		text += " per " + q.Window.String()
	}
	if q.ResetKind != retryheader.NoReset {
		text += " in " + q.Reset.String()
	}
	return text
}

var providers = []struct {
	name   string
	lines  []string
	quotas string
}{
	{"IETF", []string{`RateLimit-Policy: "burst";q=100;w=60,"daily";q=1000;w=86400`, `RateLimit: "daily";r=50;t=30`},
		"50/1000 per 24h0m0s in 30s"},
	{"IETF over several lines", []string{
		`RateLimit-Policy: "a,b"; q=10; w=1`, `RateLimit-Policy: bytes;q=500;qu="content-bytes";pk=:cGs=:`,
		`RateLimit: "a,b"; r=0; t=1`, `RateLimit: bytes;pk=:cGs=:;r=7`}, "0/10 per 1s in 1s, 7/500 weighted"},
	{"IETF draft 7", []string{"RateLimit: limit=100, remaining=50, reset=5"}, "50/100 in 5s"},
	{"IETF draft 6", []string{"RateLimit-Limit: 100", "RateLimit-Remaining: 50", "RateLimit-Reset: 5", "RateLimit-Policy: 100;w=60"},
		"50/100 per 1m0s in 5s"},
	{"Cloudflare", []string{`Ratelimit-Policy: "burst";q=100;w=60`, `Ratelimit: "default";r=50;t=30`}, "50/0 in 30s"},
	{"GitHub", []string{"x-ratelimit-limit: 5000", "x-ratelimit-remaining: 4", "x-ratelimit-used: 4996", "x-ratelimit-reset: 1799064090"},
		"4/5000 in 1m30s"},
	{"GitLab", []string{"RateLimit-Limit: 60", "RateLimit-Remaining: 0", "RateLimit-Reset: 1799064009"}, "0/60 in 9s"},
	{"GitLab's date", []string{"RateLimit-Remaining: 0", "RateLimit-ResetTime: Mon, 04 Jan 2027 12:00:09 GMT"}, "0/0 in 9s"},
	{"OpenAI", []string{
		"x-ratelimit-limit-requests: 60", "x-ratelimit-remaining-requests: 59", "x-ratelimit-reset-requests: 12ms",
		"x-ratelimit-limit-tokens: 150000", "x-ratelimit-remaining-tokens: 149984", "x-ratelimit-reset-tokens: 6m0s",
		"x-ratelimit-remaining-project-tokens: 9", "x-ratelimit-reset-project-tokens: 1.5s"},
		"9/0 weighted in 1.5s, 59/60 in 12ms, 149984/150000 weighted in 6m0s"},
	{"Anthropic", []string{
		"anthropic-ratelimit-requests-limit: 50", "anthropic-ratelimit-requests-remaining: 49", "anthropic-ratelimit-requests-reset: 2027-01-04T11:59:59Z",
		"anthropic-ratelimit-output-tokens-remaining: 8000", "anthropic-ratelimit-output-tokens-reset: 2027-01-04T12:00:07Z"},
		"8000/0 weighted in 7s, 49/50 in 0s"},
	{"Azure Resource Manager", []string{
		"x-ms-ratelimit-remaining-subscription-global-reads: 3749",
		"x-ms-ratelimit-remaining-resource: Microsoft.Compute/Get3Min;197,Microsoft.Compute/Get30Min;1297"}, "197/0, 1297/0, 3749/0"},
	{"Azure OpenAI", []string{"x-ratelimit-limit-tokens: 1000", "x-ratelimit-remaining-tokens: 10", "x-ratelimit-reset-tokens: 42"},
		"10/1000 weighted in 42s"},
	{"Azure OpenAI with no count", []string{"x-ratelimit-limit-tokens: -1", "x-ratelimit-remaining-tokens: -1", "x-ratelimit-reset-tokens: 0"}, ""},
	{"Discord", []string{"X-RateLimit-Limit: 5", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1799064003.5", "X-RateLimit-Reset-After: 1.25"},
		"0/5 in 1.25s"},
	{"Shopify", []string{"X-Shopify-Shop-Api-Call-Limit: 32/40"}, "8/40"},
	{"Okta and X", []string{"X-Rate-Limit-Limit: 600", "X-Rate-Limit-Remaining: 598", "X-Rate-Limit-Reset: 1799064060"}, "598/600 in 1m0s"},
	{"Atlassian", []string{"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 2027-01-04T12:02Z"}, "0/0 in 2m0s"},
	{"Docker Hub", []string{"ratelimit-limit: 100;w=21600", "ratelimit-remaining: 76;w=21600"}, "76/100 per 6h0m0s"},
	{"Brave", []string{
		"X-RateLimit-Limit: 1, 15000", "X-RateLimit-Policy: 1;w=1, 15000;w=2592000", "X-RateLimit-Remaining: 1, 1000", "X-RateLimit-Reset: 1, 3600"},
		"1/1 per 1s in 1s, 1000/15000 per 720h0m0s in 1h0m0s"},
	{"Brave with no monthly limit", []string{"X-RateLimit-Limit: 1, 0", "X-RateLimit-Remaining: 0, 0", "X-RateLimit-Reset: 1, 1419704"}, "0/1 in 1s"},
	{"Fastly", []string{"Fastly-RateLimit-Remaining: 999", "Fastly-RateLimit-Reset: 1799064600"}, "999/0 in 10m0s"},
	{"Cerebras", []string{
		"x-ratelimit-limit-requests-day: 14400", "x-ratelimit-remaining-requests-day: 14399", "x-ratelimit-reset-requests-day: 33011.5",
		"x-ratelimit-limit-tokens-minute: 60000", "x-ratelimit-remaining-tokens-minute: 0", "x-ratelimit-reset-tokens-minute: 11.38"},
		"14399/14400 per 24h0m0s in 9h10m11.5s, 0/60000 weighted per 1m0s in 11.38s"},
	{"BigCommerce", []string{
		"X-Rate-Limit-Requests-Left: 6", "X-Rate-Limit-Requests-Quota: 25", "X-Rate-Limit-Time-Reset-Ms: 3000", "X-Rate-Limit-Time-Window-Ms: 5000"},
		"6/25 per 5s in 3s"},
	{"Akamai", []string{"X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Next: 2027-01-04T12:00:01.500Z"}, "0/60 in 1.5s"},
	{"Kong", []string{"x-ratelimit-remaining-minute: 0", "x-ratelimit-remaining-hour: 70", "x-ratelimit-reset: 12"}, "70/0 per 1h0m0s, 0/0 per 1m0s in 12s"},
	{"HubSpot", []string{"X-HubSpot-RateLimit-Max: 100", "X-HubSpot-RateLimit-Remaining: 99", "X-HubSpot-RateLimit-Interval-Milliseconds: 10000"}, "99/100 per 10s"},
	{"an unlisted vendor", []string{"Acme-Rate_Limit-Writes-Available: 3", "Acme-Rate_Limit-Writes-Total: 9", "Acme-Rate_Limit-Writes-Resets-In-Seconds: 4"}, "3/9 in 4s"},
	{"a used count alone", []string{"X-Quota-Used: 8", "X-Quota-Limit: 10", "X-Quota-Reset: 4"}, "2/10 in 4s"},
	{"two vendors", []string{"A-RateLimit-Remaining: 1", "B-RateLimit-Remaining: 2", "B-RateLimit-Reset: 4"}, "1/0, 2/0 in 4s"},
	{"Unix microseconds", []string{"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1799064008000000"}, "0/0 in 8s"},
	{"a date with a space", []string{"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 2027-01-04 13:00:08 +0100"}, "0/0 in 8s"},
	{"a date as Go prints it", []string{"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 2027-01-04 12:00:08 +0000 UTC"}, "0/0 in 8s"},
	{"dates with no zone", []string{"X-RateLimit-Remaining: 0, 0", "X-RateLimit-Reset: 2027-01-04T12:00:08, 2027-01-04 12:00:09"}, "0/0 in 8s, 0/0 in 9s"},
	{"a reset with no count", []string{"X-RateLimit-Reset: 5"}, ""},
	{"padded and quoted", []string{`Rate-Limit-Limit: "60" `, "Rate-Limit-Remaining: \t7.0", `Rate-Limit-Reset: "1799064002000"`}, "7/60 in 2s"},
	{"dates by position", []string{"X-RateLimit-Remaining: 1, 2", "X-RateLimit-Reset: " + date + ", Mon, 04 Jan 2027 12:00:09 GMT"}, "1/0 in 0s, 2/0 in 9s"},
	{"from a cache", []string{"X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 5", "Age: 3"}, ""},
	{"no count", []string{"X-RateLimit-Limit: 60", "X-RateLimit-Remaining: unknown", "X-RateLimit-Reset: 5"}, ""},
}

func TestReadReport_Providers_AreRead(t *testing.T) {
	for _, p := range providers {
		var actual []string
		header := newHeader(p.lines...)
		for _, quota := range readQuotas(header, now) {
			actual = append(actual, describeQuota(quota))
		}
		assert.Equal(t, p.quotas, strings.Join(actual, ", "), p.name)
		assert.True(t, retryheader.MayHaveQuotas(header), p.name)
	}
}

func TestReadReport_DatedReset_UsesLocalClockOnlyIfDateAgrees(t *testing.T) {
	header := newHeader("X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1799064010")
	for ahead, expected := range map[time.Duration]time.Duration{s / 4: 10*s - s/4, time.Hour: 10 * s, -time.Hour: 10 * s} {
		assert.Equal(t, expected, readQuotas(header, now.Add(ahead))[0].Reset)
	}
}

func TestReadReport_NamedBucket_IsRead(t *testing.T) {
	for line, expected := range map[string]retryheader.Report{
		"X-RateLimit-Resource: search": {Bucket: "search"},
		`X-RateLimit-Bucket: "abc" `:   {Bucket: "abc", IsPerResource: true},
		"X-RateLimit-Scope: user":      {},
	} {
		assert.Equal(t, expected, retryheader.ReadReport(&http.Response{StatusCode: 200, Header: newHeader(line)}, now), line)
	}
}
