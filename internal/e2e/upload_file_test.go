package e2e_test

import (
	"bytes"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func TestUpload_EarlyResponse_NextAttemptIsIntact(t *testing.T) {
	// HTTP/2 stops the upload at the response, so only HTTP/1 has this race.
	rounds := map[testutil.Protocol]int{testutil.HTTP1: 3, testutil.HTTP2: 1}
	if *useLargeUploads {
		rounds = map[testutil.Protocol]int{testutil.HTTP1: 30, testutil.HTTP2: 3}
	}
	content := testutil.GenerateRandomBytes(7, 32<<20)
	path, expected := createFile(t, content).Name(), crc32.ChecksumIEEE([]byte(content))
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Attempt") == "1" {
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.Header().Set("Content-Length", "4")
				w.WriteHeader(503)
				fmt.Fprint(w, "busy")
				testutil.FlushResponse(w)
			}
			sum := crc32.NewIEEE()
			if _, err := io.Copy(sum, r.Body); err == nil {
				assert.Equal(t, expected, sum.Sum32())
			}
		})
		transport := retryhttp.New(addAttemptHeader(server.Base), testutil.NoBackoff)
		for range rounds[protocol] {
			file, err := os.Open(path)
			require.NoError(t, err)
			req := testutil.NewRequest(t.Context(), "PUT", server.URL, file)
			req.ContentLength = int64(len(content))
			assert.Equal(t, 200, testutil.SendRequest(transport, req).Code)
			testutil.WaitUntil(t, "the file is closed", func() bool { _, err := file.Stat(); return err != nil })
		}
	})
}

func TestUpload_FileChangesLength_SendsOriginalBytesOrFails(t *testing.T) {
	call := func(t *testing.T, size int64) testutil.Result {
		file := createFile(t, "hello")
		resize := retryhttp.Observe(func(retryhttp.Event) { _ = file.Truncate(size) })
		return testutil.SendRequest(retryhttp.New(testutil.NewScript(testutil.EchoRequestBody(503), testutil.EchoRequestBody(200)), testutil.NoBackoff, resize), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, file))
	}
	assert.Equal(t, "hello", call(t, 100).Text, "what was appended is left out")
	assert.ErrorIs(t, call(t, 2).Err, io.ErrUnexpectedEOF, "a part is not sent as the whole")
}

// slowFile is a seekable body that notices being closed during a read.
type slowFile struct {
	*strings.Reader
	reading, closes, closedInRead atomic.Int64
}

func (f *slowFile) Read(p []byte) (int, error) {
	defer f.reading.Add(-f.reading.Add(1))
	time.Sleep(time.Second)
	return f.Reader.Read(p)
}

func (f *slowFile) Close() error {
	f.closes.Add(1)
	f.closedInRead.Add(f.reading.Load())
	return nil
}

func TestUpload_EarlierAttemptIsReading_FileIsNotClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := &slowFile{Reader: strings.NewReader("hello")}
		base := testutil.NewScript(func(req *http.Request) (*http.Response, error) {
			go func() { _, _ = io.Copy(io.Discard, req.Body) }()
			synctest.Wait()
			return testutil.RespondWithStatus(503)(req)
		}, testutil.DelayStep(ms, testutil.EchoRequestBody(200)))
		assert.Equal(t, "hello", testutil.SendRequest(retryhttp.New(base), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, file)).Text)
		time.Sleep(time.Hour)
		assert.EqualValues(t, 1, file.closes.Load())
		assert.Zero(t, file.closedInRead.Load())
	})
}

// upperCaseFile changes what Read returns, but inherits the file's ReadAt.
type upperCaseFile struct{ *os.File }

func (f upperCaseFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	copy(p, bytes.ToUpper(p[:n]))
	return n, err
}

func TestUpload_FileWrapper_ReadIsNotBypassed(t *testing.T) {
	for name, test := range map[string]struct {
		content string
		first   testutil.RoundTripFunc
		limit   int64
		status  int
	}{
		"small enough to record":         {"quiet", testutil.EchoRequestBody(503), 5, 200},
		"too large, and changes bytes":   {"quiet", testutil.EchoRequestBody(503), 4, 503},
		"too large, and leaves them":     {"QUIET", testutil.EchoRequestBody(503), 4, 200},
		"too large, but not read so far": {"quiet", testutil.RespondWithStatus(503), 4, 200},
	} {
		testutil.RunVirtual(t, name, func(t *testing.T) {
			req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, upperCaseFile{createFile(t, test.content)})
			result := testutil.SendRequest(retryhttp.New(testutil.NewScript(test.first, testutil.EchoRequestBody(200)), retryhttp.BufferLimit(test.limit)), req)
			assert.Equal(t, test.status, result.Code)
			assert.Equal(t, "QUIET", result.Text)
		})
	}
}

// lateMaskingFile hides the bytes after the first MiB, and inherits the file's ReadAt.
type lateMaskingFile struct {
	*os.File
	read int
}

func (f *lateMaskingFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.read += n
	if f.read > 1<<20 {
		clear(p[max(0, n-(f.read-1<<20)):n])
	}
	return n, err
}

// hashingFile depends on seeing each byte once.
type hashingFile struct {
	*os.File
	sum hash.Hash32
}

func (f hashingFile) Read(p []byte) (int, error) { return io.TeeReader(f.File, f.sum).Read(p) }

func TestUpload_LargeFileWrapper_ReadIsNotBypassed(t *testing.T) {
	content := testutil.GenerateRandomBytes(30, 9<<20)
	masked := content[:1<<20] + strings.Repeat("\x00", 8<<20)
	for _, sent := range []int64{0, 5000, 2 << 20, 10 << 20} {
		t.Run(fmt.Sprint("after ", sent, " bytes"), func(t *testing.T) {
			call := func(body io.Reader) testutil.Result {
				return testutil.SendRequest(retryhttp.New(testutil.NewScript(failAfterReading(sent), testutil.EchoRequestBody(200)), testutil.NoBackoff), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body))
			}
			result := call(&lateMaskingFile{File: createFile(t, content)})
			assert.Equal(t, sent < 1<<20, result.Code == 200)
			assert.True(t, result.Code == 503 || result.Text == masked)

			wrapper := hashingFile{createFile(t, content), crc32.NewIEEE()}
			assert.True(t, call(wrapper).Text == content)
			assert.Equal(t, crc32.ChecksumIEEE([]byte(content)), wrapper.sum.Sum32())
		})
	}
}

func TestUpload_FileIsEdited_IsNotRetried(t *testing.T) {
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		server := protocol.StartServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			http.Error(w, "busy", http.StatusServiceUnavailable)
		})
		file, events := createFile(t, testutil.GenerateRandomBytes(31, 1<<20)), new(testutil.EventRecorder)
		info, _ := file.Stat()
		edit := retryhttp.Observe(func(retryhttp.Event) {
			_, _ = file.WriteAt([]byte("edited"), 500_000)
			_ = os.Chtimes(file.Name(), info.ModTime(), info.ModTime())
		})
		req := testutil.NewRequest(t.Context(), "PUT", server.URL, file)
		req.ContentLength = 1 << 20
		result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, edit, events.AsOption()), req)

		assert.Equal(t, "busy\n", result.Text)
		assert.EqualValues(t, 1, server.RequestCount.Load())
		assert.Contains(t, events.ListSteps(), "stop:body_not_replayable")
	})
	t.Run("in the part not yet sent", func(t *testing.T) {
		file := createFile(t, "0123456789")
		edit := retryhttp.Observe(func(retryhttp.Event) { _ = os.Chtimes(file.Name(), time.Time{}, time.Now().Add(time.Hour)) })
		assert.Equal(t, 503, testutil.SendRequest(retryhttp.New(testutil.NewScript(failAfterReading(2), testutil.EchoRequestBody(200)), testutil.NoBackoff, edit), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, file)).Code)
	})
	t.Run("during the retry", func(t *testing.T) {
		file := createFile(t, "0123456789")
		editingBase := func(req *http.Request) (*http.Response, error) {
			_, _ = file.WriteAt([]byte("!"), 5)
			return testutil.EchoRequestBody(200)(req)
		}
		result := testutil.SendRequest(retryhttp.New(testutil.NewScript(testutil.EchoRequestBody(503), editingBase), testutil.NoBackoff), testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, file))
		assert.Equal(t, retryhttp.ReasonNotReplayable, testutil.GetErrorReason(result.Err))
	})
}
