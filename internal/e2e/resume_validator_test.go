package e2e_test

import (
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestResume_NoValidator_ReturnsBaseError(t *testing.T) {
	t.Parallel()
	for name, header := range map[string][]string{
		"no header":             nil,
		"recent Last-Modified":  {"Last-Modified", oldLastModified, "Date", oldLastModified},
		"invalid Last-Modified": {"Last-Modified", "0"},
		"empty ETag":            {"ETag", `""`},
		"null version":          {"X-Amz-Version-Id", "null"},
		"server versions":       {"X-Api-Version", "3", "X-Commit-Hash", "4f2a"},
	} {
		for _, byteLimit := range []int{0, 4} {
			testutil.RunVirtual(t, name, func(t *testing.T) {
				for _, option := range []retryhttp.Option{nil, new(testutil.EventRecorder).AsOption()} {
					base := testutil.NewScript(respondWithContent("0123456789", byteLimit, header...))
					assert.Same(t, io.ErrUnexpectedEOF, downloadThrough(t, base, option).ReadErr)
					assert.Equal(t, 1, base.CountSends())
				}
			})
		}
	}
}

func TestResume_PageWithoutValidator_IsNotJoinedToOtherPage(t *testing.T) {
	t.Parallel()
	// The pages differ only in their last byte and in their cursor.
	handler := truncateFirstResponse(8, func(requestNumber int64, w http.ResponseWriter, r *http.Request) {
		serveContent(w, r, fmt.Sprint("items up to ", requestNumber), "X-Next-Cursor", fmt.Sprint(requestNumber))
	})
	t.Run("default", func(t *testing.T) {
		forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
			result := downloadThrough(t, base)
			assert.Equal(t, "items up", result.Text)
			assert.Error(t, result.ReadErr)
			assert.NotErrorAs(t, result.ReadErr, new(*retryhttp.Error))
		})
	})
	t.Run("BufferResponse", func(t *testing.T) {
		forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
			result := downloadThrough(t, base, retryhttp.BufferResponse(1000))
			assertDownloaded(t, "items up to 2", result)
			assert.Equal(t, "2", result.Header.Get("X-Next-Cursor"))
		})
	})
}

func TestResume_StreamWithoutValidator_IsNotRequestedAgain(t *testing.T) {
	t.Parallel()
	for name, prefix := range map[string]string{"subscription with a fixed greeting": "subscribed\n", "queue pop": ""} {
		handler := truncateFirstResponse(len(prefix), func(requestNumber int64, w http.ResponseWriter, _ *http.Request) {
			assert.EqualValues(t, 1, requestNumber, "a second request consumes a message")
			fmt.Fprint(w, prefix, "message ", requestNumber)
		})
		t.Run(name, func(t *testing.T) {
			forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
				startTime := time.Now()
				result := downloadThrough(t, base)
				assert.Equal(t, prefix, result.Text)
				assert.Error(t, result.ReadErr)
				assert.Zero(t, time.Since(startTime))
			})
		})
	}
}

func TestResumeWithoutValidator_StaticContent_UsesRangesIfOffered(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 100_000)
	for _, offersRanges := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			first := modifyStepResponse(respondWithContent(content, 50_000), func(resp *http.Response) {
				if !offersRanges {
					resp.Header.Del("Accept-Ranges")
				}
			})
			base := testutil.NewScript(first, respondWithContent(content, noTruncation))
			assertDownloaded(t, content, downloadThrough(t, base, retryhttp.ResumeWithoutValidator(true)))
			assert.Equal(t, offersRanges, getRangeStart(base.Requests[1]) > 0)
			assert.NotContains(t, base.Requests[1].Header, "If-Range")
		})
	}
}

func TestResumeWithoutValidator_OtherContent_Fails(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 100_000)
	for name, steps := range map[string][]testutil.RoundTripFunc{
		"other bytes":  {respondWithContent(content, 50_000), respondWithContent(testutil.GenerateRandomBytes(2, 100_000), noTruncation)},
		"other length": {respondWithContent(content, 50_000), respondWithContent(content+"x", noTruncation)},
		"other ETag":   {respondWithContent(content, 50_000, "ETag", `W/"1"`), respondWithContent(content, noTruncation, "ETag", `W/"2"`)},
		"login page before any byte": {
			testutil.RespondWithBody(200, newTruncatedReader(""), "Content-Type", "application/zip"),
			testutil.RespondWithText(200, "<html>", "Content-Type", "text/html"),
		},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			result := downloadThrough(t, testutil.NewScript(steps...), retryhttp.ResumeWithoutValidator(true))
			assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, result)
		})
	}
}

func TestResume_FullResponse_IsComparedWithWholePrefix(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(20, 100_000)
	changeByte := func(offset int) string { return content[:offset] + "!" + content[offset+1:] }
	for name, test := range map[string]struct {
		header       []string
		honorsRanges bool
	}{
		"static with a length":    {header: []string{"Content-Length", "100000"}},
		"static with no length":   {},
		"weak ETag":               {header: []string{"ETag", `W/"1"`}},
		"constant Last-Modified":  {header: []string{"Last-Modified", oldLastModified}},
		"constant ETag":           {header: []string{"ETag", contentETag}},
		"ETag of the same second": {header: []string{"ETag", contentETag, "Last-Modified", oldLastModified, "Date", oldLastModified}, honorsRanges: true},
	} {
		for _, second := range []string{content, changeByte(0), changeByte(20_000), changeByte(75_000)} {
			handler := truncateFirstResponse(50_000, func(requestNumber int64, w http.ResponseWriter, r *http.Request) {
				maps.Copy(w.Header(), testutil.NewHeader(test.header...))
				body := second
				if requestNumber == 1 {
					body = content
				}
				if test.honorsRanges {
					serveContent(w, r, body)
					return
				}
				_, _ = io.WriteString(w, body)
			})
			t.Run(name, func(t *testing.T) {
				forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
					events := new(testutil.EventRecorder)
					result := downloadThrough(t, base, events.AsOption(), retryhttp.ResumeWithoutValidator(strings.HasPrefix(name, "static")))
					if second[:50_000] == content[:50_000] {
						assertDownloaded(t, second, result)
						return
					}
					assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, result)
					assert.Contains(t, events.ListSteps(), "stop:not_resumable")
				})
			})
		}
	}
}

func TestResume_OneValidatorDiffers_Fails(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 50_000)
	changed := content[:40_000] + strings.Repeat("x", 10_000)
	for _, etag := range []string{contentETag, `W/"1"`, ""} {
		for _, name := range []string{
			"Last-Modified", "Repr-Digest", "Content-Digest", "Digest", "Content-MD5", "Docker-Content-Digest",
			"X-Amz-Version-Id", "X-Amz-Checksum-Sha256", "X-Goog-Generation", "X-Goog-Hash", "X-Ms-Version-Id", "X-Checksum-Sha1",
		} {
			testutil.RunVirtual(t, name+" with ETag "+etag, func(t *testing.T) {
				// A date is a valid value for Last-Modified, and the other values are opaque.
				base := testutil.NewScript(
					respondWithContent(content, 20_000, "ETag", etag, name, oldLastModified),
					respondWithContent(changed, noTruncation, "ETag", etag, name, "Mon, 07 Nov 1994 08:49:37 GMT"),
				)
				result := downloadThrough(t, base)
				assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, result)
				assert.ErrorContains(t, result.ReadErr, http.CanonicalHeaderKey(name)+" header differs")
			})
		}
	}
}

func TestResume_StatusOrLengthDiffers_Fails(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]testutil.RoundTripFunc{
		"status": modifyStepResponse(respondWithContent("0123456789", noTruncation, "ETag", `W/"1"`), func(resp *http.Response) { resp.StatusCode = 203 }),
		"length": respondWithContent("0123456789+", noTruncation, "ETag", `W/"1"`),
		"ETag":   respondWithContent("0123456789", noTruncation, "ETag", `W/"2"`),
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			result := downloadThrough(t, testutil.NewScript(respondWithContent("0123456789", 4, "ETag", `W/"1"`), second))
			assertDownloadFailed(t, "0123", retryhttp.ReasonNotResumable, result)
		})
	}
}

func TestResume_DigestOfEachRange_IsCompleted(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		content := testutil.GenerateRandomBytes(1, 500_000)
		base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			digest := fmt.Sprintf("crc32=%x", crc32.ChecksumIEEE([]byte(content[getRangeStart(req):])))
			return respondWithContent(content, 50_000, "ETag", contentETag, "Content-Digest", digest)(req)
		})
		assertDownloaded(t, content, downloadThrough(t, base))
		assert.LessOrEqual(t, base.CountSends(), 14)
	})
}

func TestResume_ReusedETag_Fails(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 100_000)
	for name, second := range map[string]string{
		"other bytes":             testutil.GenerateRandomBytes(2, 100_000),
		"one byte in the overlap": content[:46_000] + "!" + content[46_001:],
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			base := testutil.NewScript(respondWithContent(content, 50_000, "ETag", contentETag), respondWithContent(second, noTruncation, "ETag", contentETag))
			assertDownloadFailed(t, content[:50_000], retryhttp.ReasonNotResumable, downloadThrough(t, base))
		})
	}
}

func TestResume_DecryptingBase_DeliversPlaintext(t *testing.T) {
	t.Parallel()
	block, err := aes.NewCipher(make([]byte, 16))
	require.NoError(t, err)
	newStream := func() cipher.Stream { return cipher.NewCTR(block, make([]byte, aes.BlockSize)) }
	plaintext := testutil.GenerateRandomBytes(1, 60_000)
	ciphertext := []byte(plaintext)
	newStream().XORKeyStream(ciphertext, ciphertext)

	for name, decryptsRanges := range map[string]bool{"decrypts a 206 from offset 0": true, "does not decrypt a 206": false} {
		for _, byteLimit := range []int{0, 1, 5, 30_000} {
			handler := truncateFirstResponse(byteLimit, func(_ int64, w http.ResponseWriter, r *http.Request) {
				serveContent(w, r, string(ciphertext), "ETag", contentETag)
			})
			t.Run(fmt.Sprint(name, ", break at ", byteLimit), func(t *testing.T) {
				forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
					decrypting := modifyStepResponse(base.RoundTrip, func(resp *http.Response) {
						if resp.StatusCode == 200 || decryptsRanges {
							resp.Body = replaceBodyReader(resp.Body, cipher.StreamReader{S: newStream(), R: resp.Body})
						}
					})
					assertDownloaded(t, plaintext, downloadThrough(t, decrypting))
				})
			})
		}
	}
}

func TestResume_DecompressingBase_DeliversDecodedBytes(t *testing.T) {
	t.Parallel()
	content := fmt.Sprintf("%x", testutil.GenerateRandomBytes(1, 100_000))
	compressed := compressContent(content)
	for _, deliveredCount := range []int64{100, 50_000, 150_000} {
		synctest.Test(t, func(t *testing.T) {
			// The base removes the encoding and the length, and does not set Response.Uncompressed.
			decompressing := modifyStepResponse(respondWithContent(compressed, noTruncation, "ETag", contentETag), func(resp *http.Response) {
				resp.ContentLength = -1
				reader, err := gzip.NewReader(resp.Body)
				if err != nil {
					resp.Body = io.NopCloser(iotest.ErrReader(err))
					return
				}
				resp.Body = reader
			})
			first := modifyStepResponse(decompressing, func(resp *http.Response) {
				resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, deliveredCount), newTruncatedReader("")))
			})
			assertDownloaded(t, content, downloadThrough(t, testutil.NewScript(first, decompressing)))
		})
	}
}

// replaceBodyReader returns a body that reads from reader and closes body.
func replaceBodyReader(body io.Closer, reader io.Reader) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{reader, body}
}

func TestResume_BaseReportsChecksumMismatch_IsNotBypassedByRange(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(1, 200_000)
	errChecksum := errors.New("checksum mismatch")
	for name, contentLength := range map[string]int64{"known length": 200_000, "unknown length": -1} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			// Like an SDK, the base verifies only full responses, and withholds the last bytes on a mismatch.
			base := modifyStepResponse(respondWithContent(content, noTruncation, "ETag", contentETag), func(resp *http.Response) {
				if resp.StatusCode == 200 {
					resp.ContentLength = contentLength
					resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, 199_000), iotest.ErrReader(errChecksum)))
				}
			})
			assert.ErrorIs(t, downloadThrough(t, base).ReadErr, errChecksum)
		})
	}
}

func TestResume_CorruptGzip_IsNotRequestedAgain(t *testing.T) {
	t.Parallel()
	corrupt := []byte(compressContent(testutil.GenerateRandomBytes(10, 50_000)))
	corrupt[20_000]++
	handler := func(requestNumber int64, w http.ResponseWriter, r *http.Request) {
		assert.EqualValues(t, 1, requestNumber)
		serveContent(w, r, string(corrupt), "ETag", contentETag, "Content-Encoding", "gzip")
	}
	forEachDownloadProtocol(t, handler, func(t *testing.T, base *http.Transport) {
		assert.ErrorIs(t, downloadThrough(t, base).ReadErr, gzip.ErrChecksum)
	})
}

func TestResume_OtherOrigin_NeedsValidatorAndWholePrefix(t *testing.T) {
	t.Parallel()
	content := testutil.GenerateRandomBytes(40, 300_000)
	for name, test := range map[string]struct {
		content    string
		header     []string
		isStatic   bool
		isComplete bool
	}{
		"same validators":               {content: content, header: []string{"ETag", contentETag, "Repr-Digest", "1"}, isComplete: true},
		"other ETag, same digest":       {content: content, header: []string{"ETag", `"b"`, "Repr-Digest", "1"}, isComplete: true},
		"other ETag, static":            {content: content, header: []string{"ETag", `"b"`}, isStatic: true, isComplete: true},
		"other ETag, same prefix":       {content: content[:299_999] + "!", header: []string{"ETag", `"b"`}},
		"same ETag, other digest":       {content: content[:299_999] + "!", header: []string{"ETag", contentETag, "Repr-Digest", "2"}},
		"same validators, other prefix": {content: "!" + content[1:], header: []string{"ETag", contentETag, "Repr-Digest", "1"}},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			origins := map[string]http.RoundTripper{
				"api.test":    testutil.NewScript(respondWithContent(content, 100_000, "ETag", contentETag, "Repr-Digest", "1"), testutil.FailWith(io.EOF)),
				"mirror.test": respondWithContent(test.content, 60_000, test.header...),
			}
			base := testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) { return origins[req.URL.Host].RoundTrip(req) })
			result := downloadThrough(t, base, retryhttp.Failover("http://api.test", "http://mirror.test"), retryhttp.ResumeWithoutValidator(test.isStatic))
			if test.isComplete {
				assertDownloaded(t, content, result)
			} else {
				assertDownloadFailed(t, content, retryhttp.ReasonNotResumable, result)
			}
		})
	}
}
