package readahead

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/clock"
)

func TestPeek(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		resp             *http.Response
		n                int
		expected         string
		expectedComplete bool
	}{
		"no response":      {nil, 5, "", true},
		"no body":          {&http.Response{Body: http.NoBody}, 5, "", true},
		"a negative n":     {newResponse(newText("hello")), -1, "", true},
		"a longer body":    {newResponse(newText("hel"), newText("lo"), newBreak()), 4, "hell", true},
		"a shorter body":   {newResponse(newText("hello")), 9, "hello", true},
		"n, then a stall":  {newResponse(newText("hello"), delay(time.Hour)), 5, "hello", true},
		"a stall before n": {newResponse(newText("hello"), delay(time.Hour)), 6, "hello", false},
		"a break before n": {newResponse(newText("hello"), newBreak()), 6, "hello", false},
		"over the limit":   {newResponse(newText(strings.Repeat("x", 2*maxPeekSize))), 1 << 30, strings.Repeat("x", maxPeekSize), true},
	} {
		runVirtual(t, name, func(t *testing.T) {
			start, complete := Peek(newCaller(t), test.resp, test.n)
			assert.Equal(t, test.expected, string(start))
			assert.Equal(t, test.expectedComplete, complete)
		})
	}
}

func TestPeekWithTimeout(t *testing.T) {
	t.Parallel()
	const timeout, gap = 30 * time.Second, 5 * time.Second
	const events, json = "text/event-stream", "application/json"
	for name, test := range map[string]struct {
		contentType      string
		contentLength    int64
		parts            []string // each follows a gap; then the body stalls
		expectedDuration time.Duration
		expectedComplete bool
	}{
		"no bytes":                  {events, -1, nil, timeout, false},
		"an event":                  {events, -1, []string{"event: error\ndata: {}\n\n"}, gap, true},
		"an event with CRLF":        {events, -1, []string{"data: {}\r\n", "\r\n"}, 2 * gap, true},
		"an event with CR":          {events, -1, []string{"\uFEFFdata\r\r"}, gap, true},
		"an event in parts":         {events, -1, []string{"event: error\n", "data: {}\n", "\n"}, 3 * gap, true},
		"keep-alives, then data":    {events, -1, []string{": no data: yet\n\n", "retry: 5\n\n", "data: {}\n\n"}, 3 * gap, true},
		"an unfinished event":       {events, -1, []string{"data: {}\n"}, timeout, false},
		"another stream":            {json, -1, []string{"{}\n"}, gap + continuationTimeout, false},
		"white space, then a value": {json, -1, []string{" \n", "{}"}, 2*gap + continuationTimeout, false},
		"a known length":            {json, 200, []string{"{", strings.Repeat(" ", 99)}, 2 * gap, true},
	} {
		runVirtual(t, name, func(t *testing.T) {
			var parts []io.Reader
			for _, part := range test.parts {
				parts = append(parts, delay(gap), newText(part))
			}
			resp := newResponse(append(parts, delay(time.Hour))...)
			resp.Header.Set("Content-Type", test.contentType)
			resp.ContentLength = test.contentLength
			startTime := time.Now()

			start, complete := PeekWithTimeout(newCaller(t), resp, 100, timeout)

			assert.Equal(t, strings.Join(test.parts, ""), string(start))
			assert.Equal(t, test.expectedComplete, complete)
			assert.Equal(t, test.expectedDuration, time.Since(startTime))
			content, _ := io.ReadAll(resp.Body)
			assert.Equal(t, string(start), string(content))
		})
	}
}

func TestPeekWithTimeout_Timing(t *testing.T) {
	t.Parallel()
	runVirtual(t, "it counts from its own call, and leaves time for a drain", func(t *testing.T) {
		resp := newResponse(delay(10*time.Second), newText("late"), delay(time.Millisecond))
		Peek(newCaller(t), resp, 4)
		start, _ := PeekWithTimeout(newCaller(t), resp, 4, 10*time.Second-time.Millisecond)
		assert.Equal(t, "late", string(start))
		assert.True(t, Drain(newCaller(t), resp))
	})
	runVirtual(t, "the caller's deadline ends it", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		startTime := time.Now()
		PeekWithTimeout(clock.Caller{Context: ctx}, newResponse(delay(time.Hour)), 4, clock.Forever)
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}
