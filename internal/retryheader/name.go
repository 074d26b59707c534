package retryheader

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A response with more rate-limit headers than maxHeaders, or a longer name than maxNameLength, is not a real one.
const maxHeaders, maxNameLength = 48, 100

// A field is what one rate-limit header holds. Where a name has the words of several, the last listed here wins.
type field uint8

const (
	limitField field = iota // also a name with no such word
	usedField
	windowField
	resetField
	remainingField
	structuredField // every part of a quota, in a syntax of its own
	bucketField     // the name of the limit that the request counted against
)

var fieldsByWord = map[string]field{
	"limit": limitField, "quota": limitField, "max": limitField, "total": limitField,
	"used": usedField, "observed": usedField, "consumed": usedField,
	"policy": windowField, "window": windowField, "interval": windowField, "period": windowField,
	"reset": resetField, "resets": resetField, "resettime": resetField, "next": resetField, "retry": resetField,
	"remaining": remainingField, "remain": remainingField, "left": remainingField, "available": remainingField,
}

var windowsByWord = map[string]time.Duration{
	"second": time.Second, "secondly": time.Second, "minute": time.Minute, "minutely": time.Minute,
	"hour": time.Hour, "hourly": time.Hour, "day": 24 * time.Hour, "daily": 24 * time.Hour,
}

// rateLimitMarker divides a name into a vendor's prefix and the words that say what it holds.
var rateLimitMarker = regexp.MustCompile(`rate[-_]?limits?|quota`)

// A limitHeader is a rate-limit header, with its name split into parts. In
// Vendor-RateLimit-Reset-Tokens-Ms they are a vendor, a field, a qualifier and a unit.
type limitHeader struct {
	name       string
	lines      []string
	vendor     string
	field      field
	qualifiers []string      // which of the vendor's quotas it is about
	unit       time.Duration // of a bare number that is a time
	isRelative bool          // its name says that it holds a duration
}

// MayHaveQuotas is a quick test, which is false for most headers that have none.
func MayHaveQuotas(header http.Header) bool {
	for name := range header {
		if mayBeLimitName(name) {
			return true
		}
	}
	return false
}

func mayBeLimitName(name string) bool {
	return len(name) <= maxNameLength && (strings.Contains(name, "imit") || strings.Contains(name, "uota"))
}

// findLimitHeaders returns the rate-limit headers, ordered by name.
func findLimitHeaders(header http.Header) (found []limitHeader) {
	for name, lines := range header {
		if !mayBeLimitName(name) {
			continue
		}
		if parsed, valid := parseName(name); valid {
			parsed.lines = lines
			found = append(found, parsed)
		}
	}
	slices.SortFunc(found, func(a, b limitHeader) int { return strings.Compare(a.name, b.name) })
	return found[:min(len(found), maxHeaders)]
}

func parseName(name string) (parsed limitHeader, valid bool) {
	parsed = limitHeader{name: strings.ToLower(name), unit: time.Second}
	if _, isStructured := structuredParsers[parsed.name]; isStructured {
		parsed.field = structuredField
		return parsed, true
	}
	marker := rateLimitMarker.FindStringIndex(parsed.name)
	if marker == nil {
		return parsed, false
	}
	parsed.vendor = parsed.name[:marker[0]]
	suffix := parsed.name[marker[1]:]
	if suffix == "-bucket" || suffix == "-resource" || suffix == "-name" {
		parsed.field = bucketField
		return parsed, true
	}
	for word := range strings.FieldsFuncSeq(suffix, func(r rune) bool { return r == '-' || r == '_' }) {
		parsed.addWord(word)
	}
	return parsed, true
}

func (h *limitHeader) addWord(word string) {
	if named, isField := fieldsByWord[word]; isField {
		h.field = max(h.field, named)
		return
	}
	switch word {
	case "ms", "millis", "milliseconds":
		h.unit = time.Millisecond
	case "after", "in":
		h.isRelative = true
	case "s", "secs", "seconds", "time", "timestamp", "date", "at", "per", "count":
	default:
		h.qualifiers = append(h.qualifiers, word)
	}
}

// describesQuotaOf reports whether h may be about the quota that counter counts: it has
// the same vendor, and no qualifier that counter lacks.
func (h *limitHeader) describesQuotaOf(counter *limitHeader) bool {
	return h.vendor == counter.vendor &&
		!slices.ContainsFunc(h.qualifiers, func(word string) bool { return !slices.Contains(counter.qualifiers, word) })
}

// isWeighted reports whether h counts something other than requests.
func (h *limitHeader) isWeighted() bool {
	return slices.ContainsFunc(h.qualifiers, func(word string) bool { return word == "tokens" || word == "token" || word == "bytes" })
}

// getNamedWindow returns the window that a qualifier such as "minute" names, or zero.
func (h *limitHeader) getNamedWindow() (window time.Duration) {
	for _, word := range h.qualifiers {
		window = max(window, windowsByWord[word])
	}
	return window
}
