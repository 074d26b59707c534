package classify

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/retryhttp/retryhttp/internal/clock"
	"github.com/retryhttp/retryhttp/internal/httpmsg"
	"github.com/retryhttp/retryhttp/internal/readahead"
	"github.com/retryhttp/retryhttp/internal/retryheader"
)

const (
	// statusOverloaded is the unregistered status that some APIs send in place of 503.
	statusOverloaded = 529
	// sniffSize is enough to recognize the format of a body.
	sniffSize = 512
	// maxErrorBodySize is how much of a 429 or 503 is searched. It is the limit of a peek.
	maxErrorBodySize = 64 << 10
)

// ReadShouldRetry returns the value of the X-Should-Retry or Stripe-Should-Retry header.
// If resp has both true and false, the result is false.
func ReadShouldRetry(resp *http.Response) (shouldRetry, found bool) {
	for _, value := range slices.Concat(resp.Header["X-Should-Retry"], resp.Header["Stripe-Should-Retry"]) {
		for item := range strings.SplitSeq(value, ",") {
			switch strings.ToLower(retryheader.TrimValue(item)) {
			case "false":
				return false, true
			case "true":
				shouldRetry = true
			}
		}
	}
	return shouldRetry, shouldRetry
}

// WasRedirected reports whether the base followed a redirect, so that resp belongs to a
// later request than req and shows nothing about it. resp may be nil.
func WasRedirected(req *http.Request, resp *http.Response) bool {
	return resp != nil && resp.Request.Response != nil && resp.Request.Response != req.Response
}

// IsRejection reports whether resp is evidence that req was not applied. It may peek at
// the body. A 401 or 403 counts only if isTransient, which takes a rule of the user's.
func IsRejection(req *http.Request, resp *http.Response, isTransient bool) bool {
	shouldRetry, hasShouldRetry := ReadShouldRetry(resp)
	if hasShouldRetry && !shouldRetry {
		return false
	}
	switch resp.StatusCode {
	case http.StatusTooEarly:
		return true
	case http.StatusTooManyRequests:
		return isRateLimitRejection(clock.NewCaller(req), resp, shouldRetry || hasRetryAfter(resp))
	case http.StatusServiceUnavailable, statusOverloaded:
		caller := clock.NewCaller(req)
		invitesRetry := shouldRetry || hasRetryAfter(resp) && !mayBeFromGateway(caller, resp)
		return invitesRetry && !reportsPartialWork(caller, resp)
	case http.StatusUnauthorized, http.StatusForbidden:
		return shouldRetry || isTransient
	default:
		// On another 5xx, the header assumes that the request has an idempotency key.
		return shouldRetry && resp.StatusCode/100 == 4
	}
}

func hasRetryAfter(resp *http.Response) bool {
	_, found := retryheader.ReadRetryAfter(resp.Header)
	return found
}

// gatewayBody matches the start of an HTML page, or of Envoy's plain-text error.
var gatewayBody = regexp.MustCompile(`(?i)^\x{FEFF}?\s*(?:<\?xml[^>]*>\s*)?(?:<(?:!doctype\s+html|!--|html|head|title|body|h1)|upstream connect error)`)

// mayBeFromGateway reports whether an intermediary may have made resp. A gateway sends 503,
// perhaps with a Retry-After of its own, when it loses a backend that has done the work.
// Operators often remove its identifying headers, but its error page is still HTML.
func mayBeFromGateway(caller clock.Caller, resp *http.Response) bool {
	header := resp.Header
	hasGatewayHeader := len(header["Via"])+len(header["Proxy-Status"])+len(header["X-Varnish"]) > 0 ||
		strings.Contains(strings.ToLower(strings.Join(header["Server"], " ")), "envoy")
	if hasGatewayHeader || httpmsg.HasMediaType(header, "text/html") || httpmsg.HasMediaType(header, "application/xhtml") {
		return true
	}
	start, complete := readahead.Peek(caller, resp, sniffSize)
	isFormatUnknown := !complete && httpmsg.GetHeader(header, "Content-Type") == ""
	return isFormatUnknown || gatewayBody.Match(start)
}

// rpcExhausted matches the status RESOURCE_EXHAUSTED as gRPC gateways, Connect and
// Twirp write it in JSON, and as the start of a google.rpc.Status in protobuf.
var rpcExhausted = regexp.MustCompile(`(?i)"code"\s*:\s*(8\b|"resource_exhausted")|^\x08\x08`)

// partialWork matches a body which reports that a batch was started.
var partialWork = regexp.MustCompile(`(?i)` + strings.Join([]string{
	// Results for single items, as from Elasticsearch's _update_by_query and _bulk.
	`"(?:failures|items|results)"\s*:\s*\[\s*[^\s\]]`,
	// A count or list of items that were applied. A number of nine digits or more is a timestamp.
	`"(?:n|num|total|items|rows|records|documents|events)?_?` +
		`(?:created|updated|deleted|inserted|upserted|modified|written|indexed|imported|accepted|processed|applied|succeeded|successful)` +
		`_?(?:count|ids|items|rows|records|documents|events)?"\s*:\s*(?:"?[1-9]\d{0,7}"?\s*[,}]|\[\s*[^\s\]])`,
	// A flag or an object with such a name, or a message.
	`"partial\w*"\s*:\s*(?:true|\{\s*")`,
	`\bpartial(?:ly)? (?:write|written|success|succeeded|failure|applied|processed|completed)`,
}, "|"))

func reportsPartialWork(caller clock.Caller, resp *http.Response) bool {
	start, _ := readahead.Peek(caller, resp, maxErrorBodySize)
	return partialWork.Match(start)
}

// isRateLimitRejection reports whether a 429 came before any work. invitesRetry says that
// its headers ask for a retry.
//
// An HTML 429 is a rejection, unlike an HTML 503. A gateway reports a lost backend with a
// 5xx, and sends 429 only from its rate limiter, which runs before it forwards the request.
func isRateLimitRejection(caller clock.Caller, resp *http.Response, invitesRetry bool) bool {
	start, complete := readahead.Peek(caller, resp, maxErrorBodySize)
	switch {
	case partialWork.Match(start):
		return false
	case invitesRetry:
		return true
	case len(resp.Header["Grpc-Status"]) > 0 || rpcExhausted.Match(start):
		// RPC frameworks also use this status when the reply to a finished call is too large.
		return false
	default:
		// A body that is truncated or cannot be decoded may hide either report, unless it is a page of text.
		isEncodedText := len(start) > 0 && len(resp.Header["Content-Encoding"]) > 0 && httpmsg.HasMediaType(resp.Header, "text/")
		return complete || isEncodedText
	}
}
