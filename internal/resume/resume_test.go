package resume

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWrapBody_ConfigAndHeader_DecideWrapping(t *testing.T) {
	t.Parallel()
	eventStream := []string{"ETag", `"1"`, "Content-Type", "text/event-stream"}
	for name, test := range map[string]struct {
		config    Config
		length    int64
		header    []string
		isWrapped bool
	}{
		"ETag":                     {Config{Resumable: true}, 5, []string{"ETag", `"1"`}, true},
		"digest":                   {Config{Resumable: true}, 5, []string{"Repr-Digest", "1"}, true},
		"no validator":             {Config{Resumable: true}, 5, []string{"X-Request-Id", "1"}, false},
		"no validator, static":     {Config{Resumable: true, WithoutValidator: true}, 5, nil, true},
		"no validator, observed":   {Config{Resumable: true, ReportsFailures: true}, 5, nil, true},
		"not resumable":            {Config{WithoutValidator: true}, 5, []string{"ETag", `"1"`}, false},
		"live event stream":        {Config{Resumable: true}, unknown, eventStream, false},
		"event stream with length": {Config{Resumable: true}, 5, eventStream, true},
	} {
		resp := newResponse(200, test.length, "whole", io.EOF, test.header...)
		WrapBody(resp, test.config)
		_, isWrapped := resp.Body.(*resumableBody)
		assert.Equal(t, test.isWrapped, isWrapped, name)
	}
}

// typicalHeaders are the header lists of successful responses, with the allocations that each may cost.
var typicalHeaders = map[string]struct {
	header         []string
	maxAllocations float64
}{
	"minimal": {[]string{"Date", laterDate, "Content-Type", "application/json", "Content-Length", "5"}, 0},
	"API": {[]string{
		"Date", laterDate, "Content-Type", "application/json", "Content-Length", "5", "Server", "nginx", "Vary", "Accept",
		"Cache-Control", "no-store", "X-Request-Id", "1", "X-Ratelimit-Remaining", "9", "X-Ratelimit-Limit", "10",
		"Strict-Transport-Security", "max-age=1", "X-Content-Type-Options", "nosniff", "Access-Control-Allow-Origin", "*",
	}, 0},
	"ETag": {[]string{"Date", laterDate, "Content-Type", "text/plain", "Content-Length", "5", "ETag", `"1"`}, 1},
	"object store": {[]string{
		"Date", laterDate, "Content-Type", "text/plain", "Content-Length", "5", "ETag", `"1"`, "Last-Modified", oldDate, "Accept-Ranges", "bytes",
		"X-Goog-Generation", "1", "X-Goog-Hash", "crc32c=1", "X-Goog-Hash", "md5=1", "X-Goog-Metageneration", "1",
	}, 1},
}

// newSuccessfulRead returns a function that wraps, reads and closes a small body with the given header.
func newSuccessfulRead(header []string) func() {
	reader := new(strings.Reader)
	source := io.NopCloser(reader)
	resp := newResponse(200, 5, "", io.EOF, header...)
	buffer := make([]byte, 512)
	return func() {
		reader.Reset("whole")
		resp.Body = source
		WrapBody(resp, Config{Resumable: true})
		_, _ = resp.Body.Read(buffer)
		_ = resp.Body.Close()
	}
}

// AllocsPerRun counts the allocations of every goroutine, so this test is not parallel.
func TestWrapBody_NoBreak_AllocatesAtMostOnce(t *testing.T) {
	for name, test := range typicalHeaders {
		assert.LessOrEqual(t, testing.AllocsPerRun(100, newSuccessfulRead(test.header)), test.maxAllocations, name)
	}
}

func BenchmarkWrapBody(b *testing.B) {
	for name, test := range typicalHeaders {
		b.Run(name, func(b *testing.B) {
			readBody := newSuccessfulRead(test.header)
			b.ReportAllocs()
			for b.Loop() {
				readBody()
			}
		})
	}
}
