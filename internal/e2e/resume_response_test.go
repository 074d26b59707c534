package e2e_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// respondWithRange is a base that sends a 206 with the given Content-Range, whatever was requested.
func respondWithRange(body, contentRange string, header ...string) testutil.RoundTripFunc {
	return testutil.RespondWithText(206, body, append(header, "Content-Range", contentRange, "ETag", contentETag)...)
}

// testAfterBreak runs check after the first response for content has broken at 8 KiB, so that
// the next request is for "bytes=4096-", and steps have supplied the following responses.
func testAfterBreak(t *testing.T, name, content string, steps []testutil.RoundTripFunc, check func(*testing.T, testutil.Result, []string)) {
	testutil.RunVirtual(t, name, func(t *testing.T) {
		base := testutil.NewScript(append([]testutil.RoundTripFunc{respondWithContent(content, 8192, "ETag", contentETag)}, steps...)...)
		events := new(testutil.EventRecorder)
		result := downloadThrough(t, base, events.AsOption())
		assert.Equal(t, testutil.NewHeader("Range", "bytes=4096-", "If-Range", contentETag), base.Requests[1].Header)
		assert.LessOrEqual(t, base.CountSends(), 6)
		check(t, result, events.ListSteps())
	})
}

func TestResume_UsableResponseFollows_IsCompleted(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 10_000)
	other := testutil.GenerateRandomBytes(2, 10_000)
	rest := respondWithRange(content[4096:], "bytes 4096-9999/10000")
	full := testutil.RespondWithText(200, content, "ETag", contentETag)
	for name, steps := range map[string][]testutil.RoundTripFunc{
		"503, then the range":        {testutil.RespondWithStatus(503, "Retry-After", "3"), testutil.FailWith(io.EOF), rest},
		"earlier start":              {respondWithRange(content[2:], "bytes 2-9999/10000")},
		"unknown total":              {respondWithRange(content[4096:], "Bytes=4096-9999/*")},
		"early end, then the range":  {respondWithRange(content[4096:9000], "bytes 4096-9999/10000"), rest},
		"later start, then full":     {respondWithRange(other[8192:], "bytes 8192-9999/10000"), full},
		"other bytes, then full":     {respondWithRange(other[4096:], "bytes 4096-9999/10000"), full},
		"multipart, then full":       {respondWithRange("--x", "bytes 4096-9999/10000", "Content-Type", "Multipart/Byteranges"), full},
		"no ETag, then full":         {testutil.RespondWithText(206, content[4096:8192]+other[8192:], "Content-Range", "bytes 4096-9999/10000"), full},
		"416, then full":             {testutil.RespondWithStatus(416, "Content-Range", "bytes */4"), full},
		"range sent as 200":          {testutil.RespondWithText(200, content[4096:], "ETag", contentETag), full},
		"declared range sent as 200": {testutil.RespondWithText(200, content[4096:], "ETag", contentETag, "Content-Range", "bytes 4096-9999/10000"), full},
		"200 with a Content-Range":   {testutil.RespondWithText(200, content, "ETag", contentETag, "Content-Range", "bytes 0-9999/10000")},
	} {
		testAfterBreak(t, name, content, steps, func(t *testing.T, result testutil.Result, _ []string) {
			assertDownloaded(t, content, result)
		})
	}
}

func TestResume_NoUsableResponseFollows_Fails(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 10_000)
	// The delivered bytes are the same in both versions, so only the headers can reveal the change.
	changed := content[:8192] + strings.Repeat("x", 10_000-8192)
	for reason, steps := range map[retryhttp.Reason]map[string]testutil.RoundTripFunc{
		retryhttp.ReasonNotResumable: {
			"changed ETag":        respondWithContent(changed, noTruncation, "ETag", `"v2"`),
			"changed ETag in 206": testutil.RespondWithText(206, changed[4096:], "Content-Range", "bytes 4096-9999/10000", "ETag", `"v2"`),
			"missing ETag":        testutil.RespondWithText(200, changed),
			"later start":         respondWithRange(changed[8000:], "bytes 8000-9999/10000"),
			"other total":         respondWithRange(changed[4096:]+"x", "bytes 4096-10000/10001"),
			"other encoding":      respondWithRange(changed[4096:], "bytes 4096-9999/10000", "Content-Encoding", "br"),
			"other range unit":    respondWithRange(changed[4096:], "pages 4096-9999/10000"),
			"404":                 testutil.RespondWithStatus(404),
			"redirect":            testutil.RespondWithStatus(302, "Location", "/login"),
		},
		retryhttp.ReasonMaxAttempts: {
			"503":                 testutil.RespondWithStatus(503),
			"EOF":                 testutil.FailWith(io.EOF),
			"break at offset 0":   respondWithContent(content, 0, "ETag", contentETag),
			"empty range":         respondWithRange("", "bytes 4096-9999/10000"),
			"short full response": testutil.RespondWithText(200, content[:3], "ETag", contentETag),
		},
	} {
		for name, step := range steps {
			testAfterBreak(t, name, content, []testutil.RoundTripFunc{step}, func(t *testing.T, result testutil.Result, events []string) {
				assertDownloadFailed(t, content, reason, result)
				assert.Equal(t, 8192, len(result.Text))
				assert.ErrorIs(t, result.ReadErr, io.ErrUnexpectedEOF)
				assert.NotErrorIs(t, result.ReadErr, io.EOF)
				assert.ErrorContains(t, result.ReadErr, string(reason))
				assert.Contains(t, events, "stop:"+string(reason))
			})
		}
	}
}

func TestResume_SurplusBytes_Fails(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 10_000)
	for name, step := range map[string]testutil.RoundTripFunc{
		"range": respondWithRange(content[4096:]+"xyz", "bytes 4096-9999/10000"),
		"full":  testutil.RespondWithText(200, content+"xyz", "ETag", contentETag),
	} {
		testAfterBreak(t, name, content, []testutil.RoundTripFunc{step}, func(t *testing.T, result testutil.Result, _ []string) {
			assert.True(t, result.Text == content)
			assert.ErrorContains(t, result.ReadErr, "more bytes than it declared")
		})
	}
}

func TestResume_BreakAfterLastByteOfUnknownLength_IsCompleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(1, 10_000)
		first := testutil.RespondWithBody(200, newTruncatedReader(content), "ETag", contentETag)
		assertDownloaded(t, content, downloadThrough(t, testutil.NewScript(first, respondWithContent(content, noTruncation, "ETag", contentETag))))
	})
}

func TestResume_RangeOmitsOptionalHeader_IsAccepted(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(22, 300_000)
	for omittedName, header := range map[string][]string{
		"Last-Modified":        {"Last-Modified", oldLastModified, "Date", "Mon, 07 Nov 1994 08:49:37 GMT"},
		"Content-Encoding":     {"ETag", contentETag, "Content-Encoding", "br"},
		"X-Amz-Checksum-Crc32": {"ETag", contentETag, "X-Amz-Checksum-Crc32", "AQ=="},
	} {
		testutil.RunVirtual(t, omittedName, func(t *testing.T) {
			base := testutil.NewScript(
				modifyStepResponse(respondWithContent(content, 100_000, header...), func(resp *http.Response) { resp.ContentLength = 300_000 }),
				modifyStepResponse(respondWithContent(content, noTruncation, header...), func(resp *http.Response) { resp.Header.Del(omittedName) }),
			)
			assertDownloaded(t, content, downloadThrough(t, base))
			assert.Equal(t, 2, base.CountSends())
			assert.Regexp(t, `^bytes=9\d{4}-$`, base.Requests[1].Header.Get("Range"))
		})
	}
}

func TestResume_MiddlewareCompressesRanges_DeliversRightBytes(t *testing.T) {
	t.Parallel()
	content := fmt.Sprintf("%x", testutil.GenerateRandomBytes(1, 50_000))
	serveCompressed := func(_ int64, w http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		serveContent(recorder, r, content, "ETag", contentETag)
		maps.Copy(w.Header(), recorder.Header())
		w.Header().Del("Content-Length")
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(recorder.Code)
		_, _ = io.WriteString(w, compressContent(recorder.Body.String()))
	}
	for name, test := range map[string]struct {
		handler  testutil.Handler
		header   []string
		expected string
	}{
		"whole content":            {truncateFirstResponse(20_000, serveCompressed), nil, content},
		"caller's range":           {truncateFirstResponse(20_000, serveCompressed), []string{"Range", "bytes=1000-"}, content[1000:]},
		"caller's range, no break": {serveCompressed, []string{"Range", "bytes=1000-"}, content[1000:]},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			transport := retryhttp.New(testutil.HTTP1.StartMemoryServer(t, test.handler).Base)
			result := testutil.SendRequest(transport, testutil.NewGet(t, testutil.MockURL, append(test.header, "Accept-Encoding", "gzip")...))
			assertDownloaded(t, compressContent(test.expected), result)
		})
	}
}

func TestResume_LongerSecondResponse_DoesNotFillContentLength(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		second     io.Reader
		isComplete bool
	}{
		"same":                   {iotest.OneByteReader(strings.NewReader("0123456789")), true},
		"longer":                 {strings.NewReader("0123abcdefgh"), false},
		"longer, byte by byte":   {iotest.OneByteReader(strings.NewReader("0123abcdefgh")), false},
		"broken at first length": {newTruncatedReader("0123abcdef"), false},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(
				respondWithContent("0123456789", 4, "ETag", `W/"1"`),
				testutil.RespondWithBody(200, test.second, "ETag", `W/"1"`),
				testutil.RespondWithStatus(404),
			)
			resp, err := retryhttp.New(base).RoundTrip(testutil.NewGet(t, testutil.MockURL))
			require.NoError(t, err)
			defer resp.Body.Close()
			_, err = io.ReadFull(resp.Body, make([]byte, resp.ContentLength))
			assert.Equal(t, test.isComplete, err == nil, err)
		})
	}
}

func TestResume_MultipartWithOtherBoundary_Fails(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(1, 1000)
		base := testutil.NewScript(respondWithContent(content, 0, "ETag", contentETag), respondWithContent(content, noTruncation, "ETag", contentETag))
		result := testutil.SendRequest(retryhttp.New(base), testutil.NewGet(t, testutil.MockURL, "Range", "bytes=0-9,500-509"))
		assertDownloadFailed(t, "", retryhttp.ReasonNotResumable, result)
	})
}
