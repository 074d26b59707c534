package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestServerDelay_Spellings_AreWaitedFor(t *testing.T) {
	const (
		ordinaryBackoff, tooLong = 100 * ms, time.Duration(-1)
		date                     = "Sun, 06 Nov 1994 08:49:37 GMT"
		unix                     = 784111777
	)
	type row struct {
		header []string
		wait   time.Duration
	}
	reset := func(remaining, reset string) []string {
		return []string{"X-RateLimit-Remaining", remaining, "X-RateLimit-Reset", reset}
	}
	rows := []row{
		{[]string{"Retry-After-Ms", "1500"}, 1500 * ms},
		{[]string{"x-ms-retry-after-ms", "1500.0"}, 1500 * ms},
		{[]string{"X-Amz-Retry-After", "1500"}, 1500 * ms},
		{[]string{"Retry-After", "1", "Retry-After", "3"}, 3 * time.Second},
		{[]string{"Retry-After", "soon", "Retry-After-Ms", "700"}, 700 * ms},
		{[]string{"Retry-After", "2", "Retry-After-Ms", "700"}, 2 * time.Second},
		{[]string{"X-Rate-Limit-Remaining", "0", "X-Rate-Limit-Reset", fmt.Sprint(unix + 3)}, 3 * time.Second},
		{[]string{"RateLimit", `"default";r=0;t=3`}, 3 * time.Second},
		{[]string{"x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "3s"}, 3 * time.Second},
		{reset("0", "3"), 3 * time.Second},
		{reset("0", fmt.Sprint(unix+3)), 3 * time.Second},
		{reset("0, 15", fmt.Sprint(unix+3, ", 9")), 3 * time.Second},
		{reset("0.0", fmt.Sprint((unix+3)*1000)), 3 * time.Second},
		{reset("0", "1994-11-06T08:49:40Z"), 3 * time.Second},
		{reset("0", fmt.Sprint(unix-3)), ordinaryBackoff},
		{reset("0", strings.Repeat("9", 30)), tooLong},
		{reset("14", fmt.Sprint(unix+3600)), ordinaryBackoff},
		{reset("", "3"), ordinaryBackoff},
		{append(reset("0", fmt.Sprint(unix+3600)), "Retry-After", "1"), time.Second},
	}
	for wait, spellings := range map[time.Duration][]string{
		3 * time.Second: {
			"3", "784111780", "784111780000", " 3\t", "003", "+3", "3.0", `"3"`, "3s", "3 Seconds", "3 sec", "3000ms", "3, 3", "1,3", "3;scope=user", "3e0",
			"Sun, 06 Nov 1994 08:49:40 GMT", "Sunday, 06-Nov-94 08:49:40 GMT", "Sun Nov  6 08:49:40 1994",
			"Sun, 06 Nov 1994 08:49:40 UTC", "Sun, 06 Nov 1994 08:49:40 +0000", "Sun, 06 Nov 1994 09:49:40 +01:00",
			"Sun, 6 Nov 1994 08:49:40 GMT", "sun, 06 nov 1994 08:49:40 gmt", "Sun, 06-Nov-1994 08:49:40 GMT",
			"1994-11-06T08:49:40.000Z", `"Sun, 06 Nov 1994 08:49:40 GMT"`, date + ", Sun, 06 Nov 1994 08:49:40 GMT",
		},
		250 * ms: {"0.25", ".25"},
		ordinaryBackoff: {
			"0", "0.01", "-1", "-3s", "", "soon", "NaN", "Inf", "0x10", "1_0", "1.2.3", "Sat, 05 Nov 1994 08:49:40 GMT",
			strings.Repeat("x,", 1<<16),
		},
		tooLong: {"3600", "1798761600", strings.Repeat("9", 30), strings.Repeat("9", 1<<20), "1e999", "Fri, 31 Dec 9999 23:59:59 GMT"},
	} {
		for _, spelling := range spellings {
			rows = append(rows, row{[]string{"Retry-After", spelling}, wait})
		}
	}
	for _, row := range rows {
		testutil.RunVirtual(t, fmt.Sprintf("%.70s", strings.Join(row.header, " ")), func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithStatus(429, append(row.header, "Date", date)...), testutil.RespondWithStatus(200))
			actual := testutil.SendRequest(retryhttp.New(base, testutil.UseConstantBackoff(ordinaryBackoff)), testutil.NewGet(t, testutil.MockURL))
			if row.wait == tooLong {
				assert.Equal(t, 429, actual.Code)
				assert.Zero(t, time.Since(base.StartTime))
				return
			}
			require.Equal(t, 200, actual.Code)
			assert.GreaterOrEqual(t, base.SendTimes[1], row.wait)
			assert.LessOrEqual(t, base.SendTimes[1], row.wait+row.wait/5)
		})
	}
	testutil.RunVirtual(t, "a date with no Date is measured against the local clock", func(t *testing.T) {
		base := testutil.NewScript(testutil.RespondWithStatus(503, "Retry-After", time.Now().Add(10*time.Second).UTC().Format(http.TimeFormat)), testutil.RespondWithStatus(200))
		testutil.SendRequest(retryhttp.New(base), testutil.NewGet(t, testutil.MockURL))
		assert.InDelta(t, 11, base.SendTimes[1].Seconds(), 1)
	})
}
