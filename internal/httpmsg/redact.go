package httpmsg

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const (
	placeholder = "[redacted]"
	// minSecretLength exempts a path or query that is more likely a part of the message.
	minSecretLength = 4
	// urlDelimiters show that a word after a space still belongs to the URL before it.
	urlDelimiters = "?&#@"
	schemeChars   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+.-_"
	spaceChars    = " \t\r\n"
)

// quotedReference matches where net/http and net/url quote a URL that may be relative,
// as a redirect's is. It captures the words before, and any scheme.
var quotedReference = regexp.MustCompile(`\b([A-Z][a-z]+|parse|Location header) "(\w[\w+.-]*://)?(?:[^"\\]|\\.)*":`)

// quotedURLPart matches where net/url quotes the part that it could not parse. That is
// the start of the password, if the password contains a delimiter.
var quotedURLPart = regexp.MustCompile(`(invalid port|invalid URL escape) "(?:[^"\\]|\\.)*"`)

// quotedResponse matches where net/http quotes a response that it could not parse,
// which may be a cookie.
var quotedResponse = regexp.MustCompile(`(?s)(malformed (?:MIME header|HTTP)(?: line| response| status code| version)?).*`)

// hostAndPort matches a host with an optional numeric port, and any punctuation of the
// surrounding sentence. It does not match a user name and a password.
var hostAndPort = regexp.MustCompile("^(?:\\[[^\\]]*\\]|[^:]*)(?::\\d{1,5})?[:,.;)\\]>'\"`]*$")

// RedactText makes the text of an error safe to log, in time linear in its length. It
// cuts each URL to its scheme and host, drops any quoted response, and escapes control
// characters. It also removes the path and query of u, which may be nil, wherever they appear.
func RedactText(text string, u *url.URL) string {
	text = quotedResponse.ReplaceAllString(text, "$1")
	if u != nil && strings.ContainsAny(u.RawQuery, spaceChars) {
		// The end of such a query cannot be found from the text alone.
		text = strings.ReplaceAll(text, "?"+u.RawQuery, "?"+placeholder)
	}
	text = redactURLs(text)
	text = quotedURLPart.ReplaceAllString(text, `$1 "`+placeholder+`"`)
	text = quotedReference.ReplaceAllStringFunc(text, redactRelativeReference)
	if u != nil {
		for _, secret := range []string{u.RawQuery, u.EscapedPath(), u.Path} {
			if len(secret) >= minSecretLength {
				text = strings.ReplaceAll(text, secret, placeholder)
			}
		}
	}
	return escapeControlCharacters(text)
}

// redactURLs replaces all that follows each "scheme://" in a URL with the host.
func redactURLs(text string) string {
	var redacted strings.Builder
	for {
		before, rest, found := cutAtSchemeEnd(text)
		redacted.WriteString(before)
		if !found {
			return redacted.String()
		}
		var urlEnd int
		if strings.HasSuffix(strings.TrimRight(before, schemeChars), `"`) {
			urlEnd = findQuotedURLEnd(rest)
		} else {
			urlEnd = findUnquotedURLEnd(rest)
		}
		redacted.WriteString("://")
		redacted.WriteString(extractHost(rest[:urlEnd]))
		text = rest[urlEnd:]
	}
}

// cutAtSchemeEnd is strings.Cut at the first "://" that follows a scheme.
func cutAtSchemeEnd(text string) (before, after string, found bool) {
	for index := 1; index < len(text); index++ {
		if strings.HasPrefix(text[index:], "://") && strings.IndexByte(schemeChars, text[index-1]) >= 0 {
			return text[:index], text[index+len("://"):], true
		}
	}
	return text, "", false
}

// findQuotedURLEnd returns the index of the closing quote, or len(text). A quote that is
// escaped, or that is not followed by a separator, is a part of the URL.
func findQuotedURLEnd(text string) int {
	for index := 0; index < len(text); index++ {
		switch text[index] {
		case '\\':
			index++
		case '"':
			if index+1 == len(text) || strings.IndexByte(spaceChars+":,.;)]}>", text[index+1]) >= 0 {
				return index
			}
		}
	}
	return len(text)
}

// findUnquotedURLEnd returns the length of the URL that text starts inside. A URL may contain
// spaces, so it extends to the last word with a delimiter before the next URL or line.
func findUnquotedURLEnd(text string) int {
	urlEnd := findAny(text, spaceChars)
	for wordEnd := urlEnd; wordEnd < len(text) && text[wordEnd] != '\n'; {
		wordStart := wordEnd + 1
		wordEnd = wordStart + findAny(text[wordStart:], spaceChars)
		beforeScheme, _, hasURL := cutAtSchemeEnd(text[wordStart:wordEnd])
		if strings.ContainsAny(beforeScheme, urlDelimiters) {
			urlEnd = wordEnd
		} else if hasURL {
			break
		}
	}
	return urlEnd
}

// extractHost returns the host and port from the part of a URL after "://", or the
// placeholder if they cannot be told from a password.
func extractHost(afterScheme string) string {
	authorityEnd := findAny(afterScheme, "/?#"+spaceChars)
	userinfoEnd := strings.LastIndexByte(afterScheme, '@')
	if userinfoEnd > authorityEnd {
		// Either the password contains a delimiter, or the path or query contains '@'.
		return placeholder
	}
	host := afterScheme[userinfoEnd+1 : authorityEnd]
	if !hostAndPort.MatchString(host) {
		return placeholder
	}
	return host
}

// findAny returns the index of the first of chars in text, or len(text).
func findAny(text, chars string) int {
	if index := strings.IndexAny(text, chars); index >= 0 {
		return index
	}
	return len(text)
}

// redactRelativeReference takes a match of quotedReference.
func redactRelativeReference(match string) string {
	groups := quotedReference.FindStringSubmatch(match)
	if hasScheme := groups[2] != ""; hasScheme {
		return match
	}
	return groups[1] + ` "` + placeholder + `":`
}

func escapeControlCharacters(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}
