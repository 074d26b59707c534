package job

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Dialect writes a server's limits in the headers of one provider.
type Dialect func(header http.Header, now time.Time, requests, tokens State)

// roundUp is how servers turn a time into whole seconds.
const roundUp = time.Second - 1

func formatSeconds(d time.Duration) string { return strconv.Itoa(int((d + roundUp) / time.Second)) }

func formatUnixTime(t time.Time) string { return strconv.FormatInt(t.Add(roundUp).Unix(), 10) }

// writeQuota sets three headers, whose names are prefix, a field and suffix.
func writeQuota(header http.Header, prefix, suffix string, s State, reset string) {
	header.Set(prefix+"Limit"+suffix, strconv.Itoa(s.Limit))
	header.Set(prefix+"Remaining"+suffix, strconv.Itoa(s.Remaining))
	header.Set(prefix+"Reset"+suffix, reset)
}

// GitHub is X-RateLimit-*, with the reset in Unix seconds.
func GitHub(header http.Header, now time.Time, requests, _ State) {
	writeQuota(header, "X-Ratelimit-", "", requests, formatUnixTime(now.Add(requests.Reset)))
}

// Okta is X-Rate-Limit-*, with the reset in Unix seconds.
func Okta(header http.Header, now time.Time, requests, _ State) {
	writeQuota(header, "X-Rate-Limit-", "", requests, formatUnixTime(now.Add(requests.Reset)))
}

// IETF is the draft standard's RateLimit and RateLimit-Policy.
func IETF(header http.Header, _ time.Time, requests, _ State) {
	header.Set("Ratelimit-Policy", fmt.Sprintf(`"default";q=%d;w=%s`, requests.Limit, formatSeconds(requests.Window)))
	header.Set("Ratelimit", fmt.Sprintf(`"default";r=%d;t=%s`, requests.Remaining, formatSeconds(requests.Reset)))
}

// OpenAI gives requests and tokens, each with the time until its bucket is full.
func OpenAI(header http.Header, _ time.Time, requests, tokens State) {
	writeQuota(header, "X-Ratelimit-", "-Requests", requests, requests.Reset.Round(time.Millisecond).String())
	writeQuota(header, "X-Ratelimit-", "-Tokens", tokens, tokens.Reset.Round(time.Millisecond).String())
}

// Anthropic gives requests and tokens, each with the second in which its bucket
// will be full. The tokens that remain are rounded to the nearest thousand.
func Anthropic(header http.Header, now time.Time, requests, tokens State) {
	tokens.Remaining = (tokens.Remaining + 500) / 1000 * 1000
	writeQuota(header, "Anthropic-Ratelimit-Requests-", "", requests, now.Add(requests.Reset).UTC().Format(time.RFC3339))
	writeQuota(header, "Anthropic-Ratelimit-Input-Tokens-", "", tokens, now.Add(tokens.Reset).UTC().Format(time.RFC3339))
}

// Shopify gives how much of a bucket is used, and no time.
func Shopify(header http.Header, _ time.Time, requests, _ State) {
	header.Set("X-Shopify-Shop-Api-Call-Limit", fmt.Sprintf("%d/%d", requests.Limit-requests.Remaining, requests.Limit))
}

// Discord gives the reset both as a time and as a duration, with fractions of a second.
func Discord(header http.Header, now time.Time, requests, _ State) {
	writeQuota(header, "X-Ratelimit-", "", requests, fmt.Sprintf("%.3f", float64(now.Add(requests.Reset).UnixMilli())/1000))
	header.Set("X-Ratelimit-Reset-After", fmt.Sprintf("%.3f", requests.Reset.Seconds()))
}
