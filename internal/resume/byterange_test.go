package resume

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// contentRangeCases maps a Content-Range to its parsed value, which is zero if it is invalid.
var contentRangeCases = map[string]byteRange{
	"bytes 0-9/10":                  {0, 10, 10},
	"bytes 0-9/*":                   {0, 10, unknown},
	"BYTES=5-5/6":                   {5, 6, 6},
	" bytes 0 - 9 / 10":             {0, 10, 10},
	"bytes */10":                    {},
	"bytes */*":                     {},
	"bytes 9-0/10":                  {},
	"bytes 0-10/10":                 {},
	"bytes 0-9":                     {},
	"bytes 0-/10":                   {},
	"bytes -1-5/10":                 {},
	"bytes +1-2/3":                  {},
	"bytes 0-9223372036854775807/*": {},
	"items 0-9/10":                  {},
	"bytes":                         {},
	"":                              {},
}

func TestParseContentRange_Value_IsParsedOrRejected(t *testing.T) {
	t.Parallel()
	for value, expected := range contentRangeCases {
		actual, isValid := parseContentRange(value)
		assert.Equal(t, expected, actual, value)
		assert.Equal(t, expected != byteRange{}, isValid, value)
	}
}

func FuzzContentRange(f *testing.F) {
	for value := range contentRangeCases {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		parsed, isValid := parseContentRange(value)
		if !isValid {
			return
		}
		require.True(t, 0 <= parsed.start && parsed.start < parsed.end && (parsed.total == unknown || parsed.end <= parsed.total), "%+v", parsed)
		total := "*"
		if parsed.total != unknown {
			total = strconv.FormatInt(parsed.total, 10)
		}
		reparsed, _ := parseContentRange(fmt.Sprintf("bytes %d-%d/%s", parsed.start, parsed.end-1, total))
		require.Equal(t, parsed, reparsed)
	})
}

func TestFormatRemainder_Range_KeepsItsEnd(t *testing.T) {
	t.Parallel()
	for target, expected := range map[byteRange]string{
		newFullRange(100):     "bytes=5-",
		newFullRange(unknown): "bytes=5-",
		{10, 100, 100}:        "bytes=15-",
		{10, 50, 100}:         "bytes=15-49",
		{10, 50, unknown}:     "bytes=15-49",
	} {
		assert.Equal(t, expected, target.formatRemainder(5), target)
	}
}
