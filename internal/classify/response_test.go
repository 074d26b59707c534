package classify

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func checkRejection(statusCode int, header http.Header, body string, isTransient bool) bool {
	req := new(http.Request)
	resp := &http.Response{StatusCode: statusCode, Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: req}
	return IsRejection(req, resp, isTransient)
}

func TestIsRejection_Status_NeedsGuarantee(t *testing.T) {
	t.Parallel()
	for statusCode, expected := range map[int]struct{ plain, transient, shouldRetry bool }{
		425: {true, true, true}, 429: {true, true, true},
		401: {false, true, true}, 403: {false, true, true},
		408: {shouldRetry: true}, 409: {shouldRetry: true}, 503: {shouldRetry: true}, 529: {shouldRetry: true},
		200: {}, 500: {}, 502: {}, 504: {},
	} {
		assert.Equal(t, expected.plain, checkRejection(statusCode, nil, "slow down", false), statusCode)
		assert.Equal(t, expected.transient, checkRejection(statusCode, nil, "", true), statusCode)
		assert.Equal(t, expected.shouldRetry, checkRejection(statusCode, http.Header{"X-Should-Retry": {` "True"`}}, "", false), statusCode)
		assert.False(t, checkRejection(statusCode, http.Header{"X-Should-Retry": {"true", "false"}}, "", true), statusCode)
	}
}

func TestIsRejection_503WithRetryAfter_ExcludesGateways(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		headerName, headerValue, body string
		expected                      bool
	}{
		"empty":                  {expected: true},
		"JSON":                   {"Content-Type", "application/json", `{"error":"<html>"}`, true},
		"text without a type":    {body: "busy", expected: true},
		"XML":                    {body: `<?xml version="1.0"?><Error><Code>SlowDown</Code></Error>`, expected: true},
		"Via":                    {"Via", "1.1 x", "", false},
		"X-Varnish":              {"X-Varnish", "1", "", false},
		"HTML":                   {"Content-Type", "Text/HTML; charset=utf-8", "Backend fetch failed", false},
		"HTML without a type":    {body: "\ufeff\n<!DOCTYPE html>\n<html>"},
		"XHTML without a type":   {body: "<?xml version=\"1.0\"?>\n<!DOCTYPE html PUBLIC>"},
		"HTML labeled as text":   {"Content-Type", "text/plain", "<html><body>", false},
		"Envoy's text":           {"Content-Type", "text/plain", "upstream connect error or disconnect/reset before headers", false},
		"encoded without a type": {"Content-Encoding", "br", "?", false},
	} {
		header := http.Header{"Retry-After": {"1"}, c.headerName: {c.headerValue}}
		assert.Equal(t, c.expected, checkRejection(503, header, c.body, true), name)
	}
}

func TestIsRejection_429Or503_ExcludesPartialWork(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string]bool{
		`{"took":9,"updated":0,"failures":[ {"status":429}]}`:             false,
		`{"errors":true,"items":[{"index":{"status":201}}]}`:              false,
		`{"updated": 1000, "failures": []}`:                               false,
		`{"nInserted":3}`:                                                 false,
		`{"accepted_count":"12","rejected_count":"4"}`:                    false,
		`{"created":["a1"]}`:                                              false,
		`{"partialSuccess":{"rejectedSpans":"4"}}`:                        false,
		`{"error":"partial write: points beyond the limit were dropped"}`: false,

		`{"updated":0,"deleted":0,"failures":[]}`:                     true,
		`{"error":{"type":"es_rejected_execution_exception"}}`:        true,
		`{"error":{"errors":[{"reason":"rateLimitExceeded"}]}}`:       true,
		`{"created":1767225600,"limit":100,"remaining":0,"used":100}`: true,
		`{"created":"2027-01-01T00:00:00Z","partial":false}`:          true,
		`<html><title>429 Too Many Requests</title></html>`:           true,
	} {
		for _, header := range []http.Header{nil, {"Retry-After": {"1"}}, {"X-Should-Retry": {"true"}}} {
			assert.Equal(t, expected, checkRejection(429, header, body, true), "%s %v", body, header)
		}
		assert.Equal(t, expected, checkRejection(503, http.Header{"X-Should-Retry": {"true"}}, body, true), body)
		if !expected {
			assert.False(t, checkRejection(503, http.Header{"Retry-After": {"1"}}, body, true), body)
		}
	}
}

func TestIsRejection_429FromRPCFramework_NeedsRetryAfter(t *testing.T) {
	t.Parallel()
	assert.False(t, checkRejection(429, nil, `{"code": 8}`, true))
	assert.True(t, checkRejection(429, http.Header{"Retry-After": {"1"}}, `{"code": 8}`, true))
}
