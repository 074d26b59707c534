package e2e_test

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestResume_BrokenBody_IsCompleted(t *testing.T) {
	t.Parallel()
	const byteLimit = 50_000
	content := testutil.GenerateRandomBytes(8, 300_000)
	compressed := compressContent(content)
	serveWith := func(body string, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { serveContent(w, r, body, header...) }
	}
	serveTagged := serveWith(content, "ETag", contentETag)
	serveCompressed := serveWith(compressed, "ETag", contentETag, "Content-Encoding", "gzip")
	for name, test := range map[string]struct {
		serve      http.HandlerFunc
		header     []string
		expected   string
		breaksOnce bool // without ranges, some response must be complete
	}{
		"ETag":                {serve: serveTagged, expected: content},
		"Last-Modified":       {serve: serveWith(content, "Last-Modified", oldLastModified), expected: content},
		"version":             {serve: serveWith(content, "X-Goog-Generation", "17"), expected: content},
		"digest":              {serve: serveWith(content, "Docker-Content-Digest", "sha256:1"), expected: content},
		"weak ETag":           {serve: serveWith(content, "ETag", `W/"1"`), expected: content, breaksOnce: true},
		"payload digest":      {serve: serveWith(content, "Content-MD5", "AQ=="), expected: content, breaksOnce: true},
		"closed range":        {serve: serveTagged, header: []string{"Range", "bytes=1000-200000"}, expected: content[1000:200001]},
		"open range":          {serve: serveTagged, header: []string{"Range", "bytes=170000-"}, expected: content[170000:]},
		"suffix range":        {serve: serveTagged, header: []string{"Range", "bytes=-120000"}, expected: content[len(content)-120000:]},
		"stale If-Range":      {serve: serveTagged, header: []string{"Range", "bytes=5-9", "If-Range", `"v0"`}, expected: content},
		"stale If-None-Match": {serve: serveTagged, header: []string{"If-None-Match", `"v0"`}, expected: content},
		"left compressed":     {serve: serveCompressed, header: []string{"Accept-Encoding", "gzip"}, expected: compressed},
		"decompressed by net/http": {expected: content, breaksOnce: true, serve: func(w http.ResponseWriter, r *http.Request) {
			assert.Empty(t, r.Header.Get("Range"))
			serveCompressed(w, r)
		}},
		"unknown length": {expected: content, serve: func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" {
				serveTagged(w, r)
				return
			}
			w.Header().Set("ETag", contentETag)
			_, _ = io.WriteString(w, content)
		}},
		"ranges shorter than requested": {expected: content, serve: func(w http.ResponseWriter, r *http.Request) {
			if start := getRangeStart(r); start > 0 {
				r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, start+19_999))
			}
			serveTagged(w, r)
		}},
		"Range ignored": {expected: content, breaksOnce: true, serve: func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Range")
			serveTagged(w, r)
		}},
	} {
		handler := func(requestNumber int64, w http.ResponseWriter, r *http.Request) {
			if requestNumber == 1 || !test.breaksOnce {
				w = &truncatingWriter{w, byteLimit}
			}
			test.serve(w, r)
		}
		t.Run(name, func(t *testing.T) {
			forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
				events := new(testutil.EventRecorder)
				req := testutil.NewGet(t, testutil.MockURL, test.header...)
				assertDownloaded(t, test.expected, testutil.SendRequest(retryhttp.New(base, events.AsOption()), req))
				assert.Contains(t, events.ListSteps(), "resume:backoff")
				assert.Equal(t, testutil.NewHeader(test.header...), req.Header)
			})
		})
	}
}

// getRangeStart returns the first offset in the Range header of req, or 0.
func getRangeStart(req *http.Request) int64 {
	var start int64
	_, _ = fmt.Sscanf(req.Header.Get("Range"), "bytes=%d-", &start)
	return start
}

func TestResume_NotEligible_ReturnsBaseError(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method      string
		statusCode  int
		contentType string
		option      retryhttp.Option
	}{
		"server-sent events":        {"GET", 200, "text/event-stream; charset=utf-8", nil},
		"static server-sent events": {"GET", 200, "text/event-stream", retryhttp.ResumeWithoutValidator(true)},
		"error status":              {"GET", 404, "", nil},
		"HEAD":                      {"HEAD", 200, "", nil},
		"POST":                      {"POST", 200, "", retryhttp.Idempotent(true)},
		"non-idempotent GET":        {"GET", 200, "", retryhttp.Idempotent(false)},
		"resuming disabled":         {"GET", 200, "", retryhttp.Resume(false)},
		"retries disabled":          {"GET", 200, "", retryhttp.MaxAttempts(1)},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(testutil.RespondWithBody(test.statusCode, newTruncatedReader("half"), "ETag", contentETag, "Content-Type", test.contentType))
			result := testutil.SendRequest(retryhttp.New(base, test.option), testutil.NewRequest(t.Context(), test.method, testutil.MockURL, nil))
			assert.Same(t, io.ErrUnexpectedEOF, result.ReadErr)
			assert.Equal(t, 1, base.CountSends())
		})
	}
}

func TestResume_CloseDelimitedBody_EndIsBelieved(t *testing.T) {
	t.Parallel()
	server := testutil.HTTP1.StartServer(t, func(requestNumber int64, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"v%d"`, requestNumber))
		w.Header().Set("Transfer-Encoding", "identity")
		_, _ = io.WriteString(w, "whole")
		testutil.FlushResponse(w)
	})
	result := testutil.SendRequest(retryhttp.New(server.Base), testutil.NewGet(t, server.URL))
	assertDownloaded(t, "whole", result)
	assert.EqualValues(t, -1, result.ContentLength)
	assert.Empty(t, result.TransferEncoding)
	assert.EqualValues(t, 1, server.RequestCount.Load())
}

func TestResume_StaleContentLength_DeliversBodyUnchanged(t *testing.T) {
	t.Parallel()
	for _, declaredLength := range []int64{2, 4, 40} {
		base := testutil.NewScript(modifyStepResponse(testutil.RespondWithText(200, "body", "ETag", contentETag), func(resp *http.Response) {
			resp.ContentLength = declaredLength
		}))
		assertDownloaded(t, "body", downloadThrough(t, base))
		assert.Equal(t, 1, base.CountSends())
	}
}

func TestResume_ErrorAfterLastByte_IsIgnoredOnlyForConnectionLoss(t *testing.T) {
	t.Parallel()
	errDigest := errors.New("digest mismatch")
	for lastErr, expected := range map[error]error{errDigest: errDigest, io.ErrUnexpectedEOF: nil} {
		base := modifyStepResponse(respondWithContent("whole", noTruncation, "ETag", contentETag), func(resp *http.Response) {
			resp.Body = io.NopCloser(io.MultiReader(resp.Body, iotest.ErrReader(lastErr)))
		})
		assert.Equal(t, expected, downloadThrough(t, base).ReadErr)
	}
}

func TestResume_Trailers_ComeFromLastFullResponse(t *testing.T) {
	t.Parallel()
	for _, trailerName := range []string{"X-Sum", http.TrailerPrefix + "X-Sum"} {
		handler := truncateFirstResponse(3, func(_ int64, w http.ResponseWriter, _ *http.Request) {
			if trailerName == "X-Sum" {
				w.Header().Set("Trailer", trailerName)
			}
			w.Header().Set("ETag", contentETag)
			w.Header().Set("Transfer-Encoding", "chunked")
			_, _ = io.WriteString(w, "whole")
			w.Header().Set(trailerName, "7")
		})
		forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
			result := downloadThrough(t, base)
			assertDownloaded(t, "whole", result)
			assert.Equal(t, "7", result.Trailer.Get("X-Sum"), trailerName)
		})
	}
}

func TestResume_TrailerOfRange_IsDropped(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(1, 50_000)
		server := testutil.HTTP2.StartMemoryServer(t, truncateFirstResponse(30_000, func(_ int64, w http.ResponseWriter, r *http.Request) {
			serveContent(w, r, content, "ETag", contentETag)
			w.Header().Set(http.TrailerPrefix+"X-Sum", r.Header.Get("Range"))
		}))
		result := downloadThrough(t, server.Base)
		assertDownloaded(t, content, result)
		assert.Empty(t, result.Trailer)
	})
}

func TestResume_DeclaredTrailersNeverArrive_Fails(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := modifyStepResponse(respondWithContent("whole content", 8, "ETag", contentETag), func(resp *http.Response) {
			resp.Trailer = http.Header{"Checksum": nil}
		})
		assert.ErrorIs(t, downloadThrough(t, base).ReadErr, io.ErrUnexpectedEOF)
	})
}

func TestResume_SignedRequest_IsRepeatedWithExactHeaders(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(23, 100_000)
	for name, test := range map[string]struct {
		header   []string
		expected string
	}{
		"no range": {[]string{"If-None-Match", `"v0"`}, content},
		"range":    {[]string{"Range", "bytes=2000-79999"}, content[2000:80000]},
	} {
		signed := testutil.NewHeader(test.header...)
		handler := truncateFirstResponse(50_000, func(_ int64, w http.ResponseWriter, r *http.Request) {
			for _, name := range []string{"Range", "If-Range", "If-None-Match"} {
				if r.Header.Get(name) != signed.Get(name) {
					w.WriteHeader(403)
					return
				}
			}
			serveContent(w, r, content, "ETag", contentETag)
		})
		t.Run(name, func(t *testing.T) {
			forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
				req := testutil.NewGet(t, testutil.MockURL, test.header...)
				assertDownloaded(t, test.expected, testutil.SendRequest(retryhttp.New(base, retryhttp.MaxAttempts(2)), req))
			})
		})
	}
}

func TestResume_GetWithBody_ResendsBody(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		first := testutil.RespondWithBody(200, iotest.DataErrReader(newTruncatedReader("0123")), "ETag", contentETag)
		echo := func(req *http.Request) (*http.Response, error) {
			query, _ := io.ReadAll(req.Body)
			return respondWithContent(string(query), noTruncation, "ETag", contentETag)(req)
		}
		req := testutil.NewRequest(t.Context(), "GET", testutil.MockURL, strings.NewReader("0123456789"))
		assertDownloaded(t, "0123456789", testutil.SendRequest(retryhttp.New(testutil.NewScript(first, echo)), req))
	})
}

func TestResume_RecentLastModified_UsesRangesOnceOld(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(21, 1<<20)
		lastModified := time.Now().UTC().Format(http.TimeFormat)
		base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			date := time.Now().UTC().Format(http.TimeFormat)
			return respondWithContent(content, 100_000, "ETag", contentETag, "Last-Modified", lastModified, "Date", date)(req)
		})
		assertDownloaded(t, content, downloadThrough(t, base))
		assert.Empty(t, base.Requests[1].Header.Get("Range"))
	})
}

func TestResume_PermanentNetworkError_IsRetried(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		base := testutil.NewScript(
			respondWithContent("0123456789", 4, "ETag", contentETag),
			testutil.FailWith(&net.DNSError{IsNotFound: true}),
			testutil.FailWith(x509.UnknownAuthorityError{}),
			respondWithContent("0123456789", noTruncation, "ETag", contentETag),
		)
		assertDownloaded(t, "0123456789", downloadThrough(t, base))
	})
}

type uncomparableReadError []string

func (uncomparableReadError) Error() string { return "several errors" }

func TestResume_UncomparableError_IsReturned(t *testing.T) {
	t.Parallel()
	base := testutil.RespondWithBody(200, iotest.ErrReader(uncomparableReadError{}), "ETag", contentETag)
	result := downloadThrough(t, base, retryhttp.RetryIf(func(retryhttp.Attempt) bool { return false }))
	assert.ErrorAs(t, result.ReadErr, new(uncomparableReadError))
}
