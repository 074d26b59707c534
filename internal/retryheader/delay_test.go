package retryheader_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

// readDelay combines the two delays as a Transport does.
func readDelay(resp *http.Response) (delay time.Duration, found bool) {
	delay, found = retryheader.ReadRetryAfter(resp.Header)
	if delay == 0 {
		delay = retryheader.ReadResetDelay(resp)
	}
	return delay, found || delay > 0
}

func TestDelay_Headers_GiveRequestedOrEstimatedDelay(t *testing.T) {
	const none = time.Duration(-1)
	spentQuota := []string{"X-Rate-Limit-Remaining: 0", "X-Rate-Limit-Reset: 1799064007"}
	for name, c := range map[string]struct {
		status   int
		lines    []string
		expected time.Duration
	}{
		"no headers":                    {429, nil, none},
		"a spent quota":                 {429, spentQuota, 7 * s},
		"the same on a 403":             {403, spentQuota, 7 * s},
		"the same on a 503":             {503, spentQuota, none},
		"Retry-After outranks it":       {429, append(spentQuota, "Retry-After: 2"), 2 * s},
		"quota to spare":                {429, []string{`RateLimit: "a";r=1;t=30`}, none},
		"a reset beside Retry-After: 0": {429, append(spentQuota, "Retry-After: 0"), 7 * s},
		"a reset with no count":         {429, []string{"X-RateLimit-Reset: 1799064007", "X-RateLimit-Reset-After: 6"}, 6 * s},
		"but not on a 403":              {403, []string{"X-RateLimit-Reset: 1799064007"}, none},
		"no reset":                      {429, []string{"ratelimit-remaining: 0;w=21600"}, none},
		"only the spent window":         {429, []string{"X-RateLimit-Remaining: 0, 1000", "X-RateLimit-Reset: 1, 1419704"}, s},
		"the longest spent window":      {429, []string{`RateLimit: "a";r=0;t=1, "b";r=0;t=50, "c";r=3;t=900`}, 50 * s},
		"spent tokens":                  {429, []string{"x-ratelimit-remaining-tokens: 0", "x-ratelimit-reset-tokens: 1m3s"}, 63 * s},
		"Unix seconds":                  {503, []string{"Retry-After: 1799064005"}, 5 * s},
		"Unix milliseconds":             {503, []string{"Retry-After: 1799064005000"}, 5 * s},
		"a Unix time just past":         {503, []string{"Retry-After: 1799063990"}, 0},
		"never, in nines":               {503, []string{"Retry-After: 999999999"}, 999999999 * s},
		"an empty Retry-After":          {503, []string{"Retry-After: "}, none},
		"an unreadable Retry-After":     {503, []string{"Retry-After: Mon, soon"}, none},
		"a negative Retry-After":        {503, []string{"Retry-After: -1"}, none},
	} {
		delay, found := readDelay(&http.Response{StatusCode: c.status, Header: newHeader(c.lines...)})
		assert.Equal(t, c.expected != none, found, name)
		assert.Equal(t, max(c.expected, 0), delay, name)
	}
}

func TestDelay_HugeHeaders_ReadABoundedNumberOfItems(t *testing.T) {
	dates := strings.Repeat(date+", ", 14_000)
	header := http.Header{"Date": {dates}, "Retry-After": slices.Repeat([]string{dates}, 10), "Ratelimit": {strings.Repeat("remaining=0,", 50_000)}}
	const maxAllocations = 500
	assert.Less(t, testing.AllocsPerRun(1, func() { readDelay(&http.Response{StatusCode: 429, Header: header}) }), float64(maxAllocations))
}

func TestParseRetryInfo_Bodies(t *testing.T) {
	const detail = `{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "53.5s"}`
	for body, expected := range map[string]time.Duration{
		`{"error": {"code": 429, "details": [` + detail + `]}}`:      53500 * time.Millisecond,
		`[{"error": {"details": [` + detail + `]}}]`:                 53500 * time.Millisecond,
		`{"retryDelay": "53s"}`:                                      0,
		`{"message": "google.rpc.RetryInfo \"retryDelay\": \"9s\""}`: 0,
	} {
		assert.Equal(t, expected, retryheader.ParseRetryInfo([]byte(body)), body)
	}
}
