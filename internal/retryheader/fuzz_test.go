package retryheader_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/retryheader"
)

func FuzzDelay_AnyValue_IsNeverShortened(f *testing.F) {
	for _, seed := range []string{
		"", "0", "-0", "120", "1.5", "-1", "1e999", "9223372036854775808", "2, 3", "2 seconds", "2562048h", `"4"`, ",,,",
		"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z",
	} {
		f.Add(seed, "Sun, 06 Nov 1994 08:49:30 GMT")
		f.Add("1798761600", seed)
	}
	f.Fuzz(func(t *testing.T, value, date string) {
		readDelayOf := func(name, value string) (time.Duration, bool) {
			return readDelay(&http.Response{StatusCode: 429, Header: http.Header{name: {value}, "Date": {date}, "X-Ratelimit-Remaining": {"0"}}})
		}
		for _, name := range []string{"Retry-After", "Retry-After-Ms", "X-Ratelimit-Reset"} {
			delay, found := readDelayOf(name, value)
			require.GreaterOrEqual(t, delay, time.Duration(0))
			require.True(t, found || delay == 0)
		}
		delay, found := readDelayOf("Retry-After", value)
		if seconds, err := strconv.ParseUint(value, 10, 64); err == nil && seconds < 1e8 { // more may be a Unix time
			require.GreaterOrEqual(t, delay.Seconds(), float64(seconds)*(1-1e-12), "a delay is never shortened")
		}
		_, foundPadded := readDelayOf("Retry-After", " "+value+"\t")
		require.Equal(t, found, foundPadded)
	})
}

func readRejection(header http.Header) []retryheader.Quota {
	return retryheader.ReadReport(&http.Response{StatusCode: 429, Header: header}, now).Quotas
}

func FuzzReport_AnyHeaders_AreWithinBounds(f *testing.F) {
	for _, p := range providers {
		f.Add(strings.Join(p.lines, "\n"))
	}
	f.Add("X-Shopify-Shop-Api-Call-Limit: 1e999/1e999\nRateLimit: " + strings.Repeat(`"a";r=1e999;t=1e999,`, 20))
	f.Fuzz(func(t *testing.T, text string) {
		header := newHeader(strings.Split(text, "\n")...)
		quotas := readRejection(header)
		require.LessOrEqual(t, len(quotas), retryheader.MaxQuotas)
		require.True(t, len(quotas) == 0 || retryheader.MayHaveQuotas(header))
		for _, q := range quotas {
			require.True(t, q.Remaining >= 0 && q.Remaining <= 1e15 && q.Limit >= 0 && q.Limit <= 1e15, "%+v", q)
			require.True(t, q.Reset >= 0 && q.Window >= 0 && (q.Reset == 0 || q.ResetKind != retryheader.NoReset), "%+v", q)
		}
		for _, values := range header {
			for i := range values {
				values[i] = " " + values[i] + "\t"
			}
		}
		require.Equal(t, quotas, readRejection(header), "padding changes nothing")
	})
}
