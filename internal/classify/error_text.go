package classify

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// net/http, crypto/tls and x/oauth2 identify some failures by their text alone, and the
// types of quic-go cannot be imported. URLs and quoted strings are not searched, so that
// text from a user or a server decides nothing.

var quotedOrURL = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+://\S*`)

// getRootCause returns the innermost error of a chain. It does not enter joined errors.
func getRootCause(err error) error {
	for inner := errors.Unwrap(err); inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	return err
}

// getSearchableText returns the text of err without its URLs and quoted strings.
func getSearchableText(err error) string {
	if clientErr, found := errors.AsType[*url.Error](err); found && clientErr.Err != nil {
		return getSearchableText(clientErr.Err)
	}
	text := err.Error()
	if strings.ContainsAny(text, `"/`) {
		return quotedOrURL.ReplaceAllString(text, "")
	}
	return text
}

func containsPhrase(err error, phrases ...string) bool {
	text := getSearchableText(err)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// IsCanceled reports whether the request was canceled through Request.Cancel or
// Transport.CancelRequest.
func IsCanceled(err error) bool { return containsPhrase(err, "net/http: request canceled") }

func hasBadRequestText(err error) bool {
	return containsPhrase(err,
		// net/http
		"http: invalid ", "http2: invalid ", "http: nil Request.", "http: no Host in request URL",
		"unsupported protocol scheme", "can't write control character", "http: ContentLength=", "http: Request.ContentLength=",
		"request body larger than specified content length", "request header list larger than",
		"server response headers exceeded", "response header list larger than",
		// quic-go. Its "http3: invalid response" is the server's failure, and is not listed.
		"http3: invalid method", "http3: invalid http header", "http3: invalid Host", "http3: nil Request.",
		"http3: no Host in request URL", "http3: transport is closed", "invalid request :", "invalid HTTP header ",
		// x/oauth2
		"refresh token is not set")
}

// hasProtocolMismatchText recognizes a failed TLS negotiation, and HTTP/2 sent to an
// HTTP/1 server. Every error of crypto/tls counts, except those that a damaged or closing
// connection can cause.
func hasProtocolMismatchText(err error) bool {
	text := getRootCause(err).Error()
	isFromTLS := strings.HasPrefix(text, "tls: ") || strings.HasPrefix(text, "x509: ") || strings.HasPrefix(text, "CRYPTO_ERROR ") ||
		containsPhrase(err, "remote error: tls: ")
	if isFromTLS {
		return !containsPhrase(err, "internal error", "bad record MAC", "user canceled", "use of closed", "protocol is shutdown")
	}
	return containsPhrase(err, "http2: frame too large", "looked like an HTTP/1.1 header")
}

// hasProxyRejectionText recognizes a proxy's permanent rejection of CONNECT, which
// net/http reports as only the reason phrase.
func hasProxyRejectionText(err error) bool {
	text := getRootCause(err).Error()
	return slices.ContainsFunc([]int{
		http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound,
		http.StatusMethodNotAllowed, http.StatusProxyAuthRequired, http.StatusNotImplemented,
	}, func(statusCode int) bool { return strings.EqualFold(text, http.StatusText(statusCode)) })
}

// http3ResetText matches the reset of a QUIC stream. Older versions of quic-go report only its HTTP/3 error code.
var http3ResetText = regexp.MustCompile(`^(?:stream \d+ canceled by remote|H3_[A-Z_]+(?:$|: ))`)

func hasConnectionLossText(err error) bool {
	return containsPhrase(err, "http2: server sent GOAWAY", "http2: client connection lost") ||
		http3ResetText.MatchString(getRootCause(err).Error())
}

// unprocessedText must match from the first byte, because a match repeats a write.
var unprocessedText = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`http2: Transport: cannot retry err \[(?:stream error: stream ID \d+; REFUSED_STREAM|http2: Transport received Server's graceful shutdown GOAWAY)`,
	`http2: Transport received (?:Server's graceful shutdown GOAWAY|GOAWAY from server ErrCode)`,
	`http2: client conn could not be established`,
	`net/http: cannot rewind body after connection loss`,
	// 267 is H3_REQUEST_REJECTED. The same code from the client has the suffix " (local)".
	`stream \d+ canceled by remote with error code 267$`,
	`H3_REQUEST_REJECTED$`,
}, "|") + `)`)

// hasUnprocessedText is false for joined errors, as one of the others may be about a
// request that was processed.
func hasUnprocessedText(err error) bool {
	cause := getRootCause(err)
	_, isJoined := cause.(interface{ Unwrap() []error })
	return !isJoined && unprocessedText.MatchString(cause.Error())
}
