package resume

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAcceptResponse_Validators_MustMatch(t *testing.T) {
	t.Parallel()
	etagAnd := func(header ...string) []string { return append(header, "ETag", `"1"`) }
	oldTime := []string{"Last-Modified", oldDate, "Date", laterDate}
	for name, test := range map[string]struct {
		first, second []string
		isRange       bool
		origin        int
		expected      error
	}{
		"same ETag":                      {first: etagAnd(), second: etagAnd()},
		"additional validator":           {first: etagAnd(), second: etagAnd("Repr-Digest", "1")},
		"other ETag":                     {first: etagAnd(), second: []string{"ETag", `"2"`}, expected: errValidatorChanged},
		"range omits ETag":               {first: etagAnd(), isRange: true, expected: errValidatorMissing},
		"range omits version":            {first: etagAnd("X-Goog-Generation", "1"), second: etagAnd(), isRange: true, expected: errValidatorMissing},
		"range omits Last-Modified":      {first: oldTime, isRange: true},
		"full omits Last-Modified":       {first: oldTime, expected: errValidatorMissing},
		"range omits digest beside ETag": {first: etagAnd("Repr-Digest", "1"), second: etagAnd(), isRange: true},
		"range omits only digest":        {first: []string{"Repr-Digest", "1", "Accept-Ranges", "bytes"}, isRange: true, expected: errValidatorMissing},
		"full omits digest":              {first: etagAnd("Repr-Digest", "1"), second: etagAnd(), expected: errValidatorMissing},
		"range has other digest":         {first: etagAnd("Repr-Digest", "1"), second: etagAnd("Repr-Digest", "2"), isRange: true, expected: errValidatorChanged},
		"range has other payload digest": {first: etagAnd("Content-MD5", "1"), second: etagAnd("Content-MD5", "2"), isRange: true, expected: errFullResponseNeeded},
		"full has other payload digest":  {first: etagAnd("Content-MD5", "1"), second: etagAnd("Content-MD5", "2"), expected: errValidatorChanged},
		"old time changed":               {first: etagAnd(oldTime...), second: etagAnd("Last-Modified", laterDate), expected: errValidatorChanged},
		"recent time changed":            {first: etagAnd("Last-Modified", oldDate, "Date", oldDate), second: etagAnd("Last-Modified", laterDate)},
		"recent time changed, weak ETag": {
			first:  []string{"ETag", `W/"1"`, "Last-Modified", oldDate, "Date", oldDate},
			second: []string{"ETag", `W/"1"`, "Last-Modified", laterDate}, expected: errValidatorChanged,
		},
		"other origin, range":       {first: etagAnd(), second: etagAnd(), isRange: true, origin: 1, expected: errFullResponseNeeded},
		"other origin, other ETag":  {first: etagAnd(), second: []string{"ETag", `"2"`}, origin: 1, expected: errValidatorChanged},
		"other origin, same digest": {first: etagAnd("Digest", "1"), second: []string{"ETag", `"2"`, "Digest", "1"}, origin: 1},
		"other origin, placeholder": {first: etagAnd("Digest", "none"), second: []string{"ETag", `"2"`, "Digest", "none"}, origin: 1, expected: errValidatorChanged},
	} {
		d := newBrokenDownload(20_480, 200, 50_000, test.first...)
		d.buildRequest(t.Context())
		resp := newResponse(200, 50_000, "", io.EOF, test.second...)
		if test.isRange {
			resp = newResponse(206, unknown, "", io.EOF, append(test.second, "Content-Range", "bytes 16384-49999/50000")...)
		}
		assert.ErrorIs(t, d.acceptResponse(resp, test.origin), test.expected, name)
	}
}

func TestAcceptResponse_ContentRange_MustContainOverlapAndNewBytes(t *testing.T) {
	t.Parallel()
	for contentRange, expected := range map[string]error{
		"bytes 16384-49999/50000": nil,
		"bytes 0-49999/50000":     nil,
		"bytes 16384-20480/50000": nil,
		"bytes 16384-49999/*":     nil,
		"bytes 16385-49999/50000": errWrongRange,
		"bytes 16384-20479/50000": errWrongRange,
		"bytes 16384-49999/50001": errWrongRange,
		"":                        errWrongRange,
	} {
		d := newBrokenDownload(20_480, 200, 50_000, "ETag", `"1"`)
		d.buildRequest(t.Context())
		assert.ErrorIs(t, d.acceptResponse(newResponse(206, unknown, "", io.EOF, "ETag", `"1"`, "Content-Range", contentRange), 0), expected, contentRange)
	}
}

func TestAcceptResponse_200ForCallerRange_NeedsLength(t *testing.T) {
	t.Parallel()
	for length, expected := range map[int64]error{100: nil, unknown: errWrongRange} {
		d := newBrokenDownload(0, 206, 10, "ETag", `"1"`, "Content-Range", "bytes 10-19/100")
		assert.ErrorIs(t, d.acceptResponse(newResponse(200, length, "", io.EOF, "ETag", `"1"`), 0), expected)
	}
}

func TestAcceptResponse_ChunkedThenCloseDelimited_IsRejected(t *testing.T) {
	t.Parallel()
	for expected, transferEncoding := range map[error][]string{nil: {"chunked"}, errUndetectableEnd: nil} {
		resp := newResponse(200, unknown, "", io.EOF, "ETag", `W/"1"`)
		resp.ProtoMajor = 1
		resp.TransferEncoding = transferEncoding
		assert.ErrorIs(t, newBrokenDownload(100, 200, unknown, "ETag", `W/"1"`).acceptResponse(resp, 0), expected)
	}
}
