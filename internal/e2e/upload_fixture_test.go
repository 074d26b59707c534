package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

func createFile(t *testing.T, content string) *os.File {
	path := filepath.Join(t.TempDir(), "body")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

type uploadKind struct {
	name string
	open func(t *testing.T, content string) io.Reader
}

var uploadKinds = []uploadKind{
	{"GetBody", func(_ *testing.T, content string) io.Reader { return strings.NewReader(content) }},
	{"read-once", func(_ *testing.T, content string) io.Reader { return testutil.NewReadOnceBody(content) }},
	{"read-once in pieces", func(_ *testing.T, content string) io.Reader {
		return iotest.DataErrReader(iotest.HalfReader(strings.NewReader(content)))
	}},
	{"section", func(_ *testing.T, content string) io.Reader {
		return io.NewSectionReader(strings.NewReader("<"+content+">"), 1, int64(len(content)))
	}},
	{"file from byte 123", func(t *testing.T, content string) io.Reader {
		file := createFile(t, strings.Repeat("-", 123)+content)
		_, _ = file.Seek(123, io.SeekStart)
		return file
	}},
	{"operating system pipe", func(t *testing.T, content string) io.Reader {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		go func() {
			_, _ = io.WriteString(w, content)
			_ = w.Close()
		}()
		return r
	}},
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// addAttemptHeader tells the server which attempt each request is.
func addAttemptHeader(base http.RoundTripper) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		numbered := *req
		numbered.Header = req.Header.Clone()
		numbered.Header.Set("Attempt", fmt.Sprint(retryhttp.AttemptNumber(req.Context())))
		return base.RoundTrip(&numbered)
	}
}

// failAfterReading responds with 503 after n bytes of the upload.
func failAfterReading(n int64) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		_, _ = io.CopyN(io.Discard, req.Body, n)
		return testutil.RespondWithStatus(503)(req)
	}
}
