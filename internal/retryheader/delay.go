// Package retryheader reads what a response says about when to send again: the delay
// that it requests, and the state of its rate limits.
//
// Values are read as servers really spell them. Rate-limit headers are matched by the
// parts of their names and not from a list, so the headers of an unlisted provider work too.
// Every function takes time linear in the size of the header.
package retryheader

import (
	"bytes"
	"net/http"
	"regexp"
	"time"
)

// maxPastUnixTime is how far in the past a Retry-After may be to count as a Unix time. An
// older one is more likely a way to say "never", as 999999999 is.
const maxPastUnixTime = 24 * time.Hour

var retryAfterHeaders = [...]struct {
	name string
	unit time.Duration
}{
	{"Retry-After", time.Second},
	{"Retry-After-Ms", time.Millisecond},
	{"X-Ms-Retry-After-Ms", time.Millisecond},
	{"X-Amz-Retry-After", time.Millisecond},
}

// ReadRetryAfter returns the longest delay in Retry-After and its variants, and whether
// any of them can be read.
func ReadRetryAfter(header http.Header) (delay time.Duration, found bool) {
	for _, variant := range retryAfterHeaders {
		if len(header[variant.name]) == 0 {
			continue
		}
		serverTime := readServerTime(header, time.Now())
		for _, item := range splitItems(header[variant.name]) {
			if parsed, valid := parseDelay(item, variant.unit, serverTime); valid {
				delay, found = max(delay, parsed), true
			}
		}
	}
	return delay, found
}

// parseDelay reads a number of units, a date or a Unix time.
func parseDelay(text string, unit time.Duration, serverTime time.Time) (time.Duration, bool) {
	if date, valid := ParseDate(text); valid {
		return date.Sub(serverTime), true
	}
	if date, valid := parseUnixTime(text, time.Second); valid && unit == time.Second && serverTime.Sub(date) < maxPastUnixTime {
		return date.Sub(serverTime), true
	}
	return parseDuration(text, unit)
}

// ReadResetDelay returns the time until every spent quota in resp has reset, or zero.
// It is an estimate, as units and meanings vary by provider. A 5xx gives zero, since its
// request may merely have used the last of the quota.
func ReadResetDelay(resp *http.Response) (delay time.Duration) {
	if resp.StatusCode >= http.StatusInternalServerError || !MayHaveQuotas(resp.Header) {
		return 0
	}
	for _, quota := range parseReport(resp, readServerTime(resp.Header, time.Now())).Quotas {
		if quota.IsSpent() {
			delay = max(delay, quota.Reset)
		}
	}
	return delay
}

var retryDelayField = regexp.MustCompile(`"retry(?:Delay|_delay)"\s*:\s*"([0-9.]+s)"`)

// ParseRetryInfo returns the delay of a google.rpc.RetryInfo in a JSON error body, or zero.
func ParseRetryInfo(body []byte) time.Duration {
	if !bytes.Contains(body, []byte("google.rpc.RetryInfo")) {
		return 0
	}
	match := retryDelayField.FindSubmatch(body)
	if match == nil {
		return 0
	}
	delay, _ := parseDuration(string(match[1]), time.Second)
	return delay
}

// readServerTime returns the time that the server's dates are measured against.
func readServerTime(header http.Header, localTime time.Time) time.Time {
	if date, valid := ParseDate(header.Get("Date")); valid {
		return date
	}
	return localTime
}
