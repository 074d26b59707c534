package readahead

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

// compress returns text in format. If isFinished is false, the stream is only flushed.
func compress(format, text string, isFinished bool) string {
	var output bytes.Buffer
	var writer compressor
	switch format {
	case "gzip":
		writer = gzip.NewWriter(&output)
	case "zlib":
		writer = zlib.NewWriter(&output)
	default:
		writer, _ = flate.NewWriter(&output, flate.DefaultCompression)
	}
	_, _ = io.WriteString(writer, text)
	_ = writer.Flush()
	if isFinished {
		_ = writer.Close()
	}
	return output.String()
}

func TestPeek_ContentEncoding(t *testing.T) {
	t.Parallel()
	const text = `{"code":"rate_limit"}`
	gzipped := compress("gzip", text, true)
	for name, test := range map[string]struct {
		encoding, body   string
		expected         string
		expectedComplete bool
	}{
		"identity":                {"identity", text, text, true},
		"gzip":                    {"gzip", gzipped, text, true},
		"x-gzip, in another case": {" X-GZip", gzipped, text, true},
		"two gzip members":        {"gzip", gzipped + gzipped, text + text, true},
		"zlib":                    {"deflate", compress("zlib", text, true), text, true},
		"raw deflate":             {"deflate", compress("flate", text, true), text, true},
		"a high ratio":            {"gzip", compress("gzip", strings.Repeat("x", 4<<20), true), strings.Repeat("x", maxPeekSize), true},
		"truncated":               {"gzip", compress("gzip", text, false), text, false},
		"not really gzip":         {"gzip", text, text, false},
		"unsupported":             {"br", "?", "?", false},
		"two encodings":           {"gzip, gzip", gzipped, gzipped, false},
		"empty gzip":              {"gzip", "", "", true},
		"empty deflate":           {"deflate", "", "", true},
		"empty and unsupported":   {"br", "", "", true},
		"endless empty members":   {"gzip", strings.Repeat(compress("gzip", "", true), 20_000), "", false},
	} {
		runVirtual(t, name, func(t *testing.T) {
			resp := newResponse(iotest.HalfReader(newText(test.body)))
			resp.Header.Set("Content-Encoding", test.encoding)
			for range 2 {
				start, complete := Peek(newCaller(t), resp, maxPeekSize)
				assert.Equal(t, test.expected, string(start))
				assert.Equal(t, test.expectedComplete, complete)
			}
			content, err := io.ReadAll(resp.Body)
			assert.NoError(t, err)
			assert.True(t, test.body == string(content), "the consumer gets the encoded bytes")
		})
	}
}

func TestPeekWithTimeout_CompressedEventStream_ReturnsAtTheFirstEvent(t *testing.T) {
	t.Parallel()
	runVirtual(t, "gzip", func(t *testing.T) {
		resp := newResponse(delay(time.Second), newText(compress("gzip", "data: 1\n\n", false)), delay(time.Hour))
		resp.Header.Set("Content-Encoding", "gzip")
		resp.Header.Set("Content-Type", "text/event-stream")
		startTime := time.Now()
		start, _ := PeekWithTimeout(newCaller(t), resp, 100, time.Minute)
		assert.Equal(t, "data: 1\n\n", string(start))
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}
