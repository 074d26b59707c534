package retryheader

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/retryhttp/retryhttp/internal/clock"
)

// minUnixTime is in 1973. A Unix time in any unit is told from a duration, and from the other units, by its size.
const minUnixTime = 1e8 * time.Second

const minDateLength, maxDateLength = len("2006-01-02 15:04"), 64

// httpLayouts are HTTP's three forms, and then the near misses that servers send. Zone names other
// than GMT and UTC are ambiguous, so they are not read. A date with no zone is taken to be in UTC.
var httpLayouts = []string{
	"Mon, 2 Jan 2006 15:04:05 GMT",
	"Monday, 2-Jan-06 15:04:05 GMT",
	time.ANSIC,
	"Mon, 2 Jan 2006 15:04:05 Z0700",
	"Mon, 2 Jan 2006 15:04:05 Z07:00",
	"Mon, 2 Jan 2006 15:04:05",
	"Mon, 2-Jan-2006 15:04:05 GMT",
	"Monday, 2 Jan 2006 15:04:05 GMT",
	"2 Jan 2006 15:04:05 GMT",
	"2 Jan 2006 15:04:05 Z0700",
}

// isoLayouts are RFC 3339, and then the other forms of ISO 8601 that servers send.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04",
	"2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 Z07:00",
}

// parseNumber reads a decimal that is not negative. It rejects the forms of ParseFloat
// that no server means, such as "inf" and hexadecimal.
func parseNumber(text string) (float64, bool) {
	text = stripParameters(text)
	if text == "" || strings.Trim(text, "0123456789.eE+-") != "" {
		return 0, false
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || number < 0 {
		return 0, false
	}
	return number, true
}

// parseDuration reads "2" or "1.5" as that many units, and also "2s", "6m0s" and
// "2 seconds". One too large for a Duration is clock.Forever.
func parseDuration(text string, unit time.Duration) (time.Duration, bool) {
	text = strings.ToLower(stripParameters(text))
	if text == "" {
		return 0, false
	}
	if amount, valid := parseNumber(text); valid {
		return clock.Scale(unit, amount), true
	}
	for _, suffix := range [...]string{"seconds", "second", "secs", "sec", "s"} {
		if amount, valid := parseNumber(strings.TrimSuffix(text, suffix)); valid {
			return clock.Scale(time.Second, amount), true
		}
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return max(duration, 0), err == nil && duration >= 0
}

// parseUnixTime reads a time since 1970 in maxUnit or any smaller power of 1,000.
func parseUnixTime(text string, maxUnit time.Duration) (time.Time, bool) {
	number, valid := parseNumber(text)
	for unit := time.Nanosecond; valid && unit <= maxUnit; unit *= 1000 {
		if sinceEpoch := clock.Scale(unit, number); sinceEpoch >= minUnixTime {
			return time.Unix(0, 0).Add(sinceEpoch), true
		}
	}
	return time.Time{}, false
}

// ParseDate reads a date as HTTP spells it, or as servers misspell it.
func ParseDate(text string) (time.Time, bool) {
	text = TrimValue(text)
	if len(text) < minDateLength || len(text) > maxDateLength {
		return time.Time{}, false
	}
	layouts := httpLayouts
	isISO := text[len("2006")] == '-'
	if !strings.HasSuffix(text, "GMT") {
		text = strings.Replace(strings.ToUpper(text), "UTC", "GMT", 1)
	}
	if isISO {
		layouts = isoLayouts
		text = strings.TrimSuffix(text, " GMT")
		if !strings.Contains(text, "T") {
			text = strings.Replace(text, " ", "T", 1)
		}
	}
	for _, layout := range layouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}
