package retryheader

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// MaxQuotas is the most quotas that are read from one response.
	MaxQuotas = 8
	// maxCount keeps sums of counts finite and exact.
	maxCount = 1e15
)

// A Report is what one response says about rate limits.
type Report struct {
	Quotas []Quota
	// Bucket names the limit that the request counted against, or is empty.
	Bucket string
	// IsPerResource says that each top-level resource has a bucket of that name, as at Discord.
	IsPerResource bool
}

// A Quota is the state of one rate limit, as a response gives it.
type Quota struct {
	// Name and Position tell the quotas of one server apart.
	Name     string
	Position int

	Weighted  bool    // it counts tokens or bytes, not requests
	Limit     float64 // 0 if not given
	Remaining float64
	Window    time.Duration // in which Limit is allowed; 0 if not given
	Reset     time.Duration // until there is more
	ResetKind ResetKind
}

// IsSpent reports whether no request can fit in what remains.
func (q Quota) IsSpent() bool { return q.Remaining < 1 }

// A ResetKind is how a server gave the time of a reset.
type ResetKind uint8

// The kinds of reset.
const (
	NoReset ResetKind = iota
	// ResetAfter was a duration, measured when the server counted the request.
	ResetAfter
	// ResetAt was a date. Quota.Reset is measured from the response's arrival.
	ResetAt
)

// quotaText is the parts of a Quota, as the headers spell them.
type quotaText struct {
	name, limit, remaining, used, reset, window string
	resetUnit, windowUnit                       time.Duration // zero means seconds
	weighted                                    bool
}

// ReadReport returns the rate limits in resp, which arrived at now. A response that has been
// in a cache is out of date, and reports none.
func ReadReport(resp *http.Response, now time.Time) Report {
	if !MayHaveQuotas(resp.Header) {
		return Report{}
	}
	if age, _ := parseNumber(resp.Header.Get("Age")); age > 0 {
		return Report{}
	}
	// Date is truncated to the second, so the local clock is better if the two agree.
	if date := readServerTime(resp.Header, now); now.Before(date) || now.Sub(date) >= time.Second {
		now = date
	}
	return parseReport(resp, now)
}

func parseReport(resp *http.Response, serverTime time.Time) (report Report) {
	headers := findLimitHeaders(resp.Header)
	for i := range headers {
		switch header := &headers[i]; {
		case header.field == bucketField && len(header.lines) > 0:
			report.Bucket = TrimValue(header.lines[0])
			report.IsPerResource = strings.HasSuffix(header.name, "bucket")
		case header.field == structuredField:
			report.addQuotas(header, structuredParsers[header.name](splitItems(header.lines), resp.Header), serverTime)
		case isCounter(header, headers, resp.StatusCode):
			report.addQuotas(header, collectQuotaTexts(header, headers), serverTime)
		}
	}
	return report
}

// isCounter reports whether header is the one that shows how much of its quota is left. That is
// the remaining count, or else the used count, or else on a 429 the reset, which then implies zero.
func isCounter(header *limitHeader, headers []limitHeader, statusCode int) bool {
	hasRelated := func(related field) bool {
		return slices.ContainsFunc(headers, func(other limitHeader) bool { return other.field == related && header.describesQuotaOf(&other) })
	}
	switch header.field {
	case remainingField:
		return true
	case usedField:
		return !hasRelated(remainingField)
	case resetField:
		return statusCode == http.StatusTooManyRequests && !hasRelated(remainingField) && !hasRelated(usedField) &&
			header == findRelated(header, headers, resetField)
	default:
		return false
	}
}

// findRelated returns the header that holds a field of counter's quota, or an empty one.
// It prefers the most specific name, and then a duration to a date.
func findRelated(counter *limitHeader, headers []limitHeader, related field) *limitHeader {
	best := new(limitHeader)
	for i := range headers {
		candidate := &headers[i]
		if candidate.field != related || !candidate.describesQuotaOf(counter) {
			continue
		}
		specificity := len(candidate.qualifiers) - len(best.qualifiers)
		if best.name == "" || specificity > 0 || specificity == 0 && candidate.isRelative && !best.isRelative {
			best = candidate
		}
	}
	if len(best.qualifiers) < len(counter.qualifiers) && !isScarcest(counter, best, headers) {
		return new(limitHeader)
	}
	return best
}

// isScarcest reports whether counter has the least left, of the quotas that the less specific
// header shared could describe. A server that has several windows and one reset gives that one's.
func isScarcest(counter, shared *limitHeader, headers []limitHeader) bool {
	remaining := readFirstNumber(counter)
	return !slices.ContainsFunc(headers, func(other limitHeader) bool {
		if other.field != remainingField || !shared.describesQuotaOf(&other) {
			return false
		}
		return len(other.qualifiers) == len(shared.qualifiers) || readFirstNumber(&other) < remaining
	})
}

func readFirstNumber(header *limitHeader) float64 {
	if number, valid := parseNumber(getItem(splitItems(header.lines), 0)); valid {
		return number
	}
	return maxCount
}

// collectQuotaTexts pairs each item of counter with the items at its position in the related headers.
func collectQuotaTexts(counter *limitHeader, headers []limitHeader) (texts []quotaText) {
	reset, window := findRelated(counter, headers, resetField), findRelated(counter, headers, windowField)
	limits := splitItems(findRelated(counter, headers, limitField).lines)
	resets, windows := splitItems(reset.lines), splitItems(window.lines)
	for position, item := range splitItems(counter.lines) {
		text := quotaText{limit: getItem(limits, position), reset: getItem(resets, position), resetUnit: reset.unit}
		switch counter.field {
		case remainingField:
			text.remaining = item
		case usedField:
			text.used = item
		default:
			text.remaining = "0"
		}
		policy := getItem(windows, position)
		text.window = cmp.Or(getParameter(item, "w"), getParameter(text.limit, "w"), getParameter(policy, "w"))
		if text.window == "" && !strings.HasSuffix(window.name, "policy") {
			text.window, text.windowUnit = policy, window.unit
		}
		texts = append(texts, text)
	}
	return texts
}

func (r *Report) addQuotas(header *limitHeader, texts []quotaText, serverTime time.Time) {
	for position, text := range texts {
		quota, valid := text.parseQuota(serverTime)
		if !valid || len(r.Quotas) == MaxQuotas {
			continue
		}
		if quota.Name == "" {
			quota.Name, quota.Position = header.name, position
		}
		quota.Weighted = quota.Weighted || header.isWeighted()
		quota.Window = cmp.Or(quota.Window, header.getNamedWindow())
		r.Quotas = append(r.Quotas, quota)
	}
}

// parseQuota returns false if t describes no limit. Servers say so with a limit of 0, or with -1 remaining.
func (t *quotaText) parseQuota(serverTime time.Time) (quota Quota, valid bool) {
	limit, hasLimit := parseNumber(t.limit)
	remaining, hasRemaining := parseNumber(t.remaining)
	if used, hasUsed := parseNumber(t.used); hasUsed && hasLimit {
		remaining, hasRemaining = max(min(limit, maxCount)-used, 0), true
	}
	quota = Quota{Name: t.name, Weighted: t.weighted, Limit: min(limit, maxCount), Remaining: min(remaining, maxCount)}
	quota.Window, _ = parseDuration(t.window, cmp.Or(t.windowUnit, time.Second))

	resetUnit := cmp.Or(t.resetUnit, time.Second)
	date, isDate := ParseDate(t.reset)
	if !isDate {
		date, isDate = parseUnixTime(t.reset, resetUnit)
	}
	if isDate {
		quota.Reset, quota.ResetKind = max(date.Sub(serverTime), 0), ResetAt
	} else if delay, isDelay := parseDuration(t.reset, resetUnit); isDelay {
		quota.Reset, quota.ResetKind = delay, ResetAfter
	}
	return quota, hasRemaining && (!hasLimit || limit > 0)
}
