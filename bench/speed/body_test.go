package speed_test

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

type bodyKind string

const (
	getBody  bodyKind = "getbody" // a bytes.Reader, as http.NewRequest sets it up
	file     bodyKind = "file"    // an *os.File, opened for each call, with its length
	buffer   bodyKind = "buffer"  // a reader of memory with no GetBody, which cannot block
	readOnce bodyKind = "oneshot" // a plain reader of unknown length
)

var bodyKinds = []bodyKind{getBody, file, buffer, readOnce}

var block = bytes.Repeat([]byte("0123456789abcdef"), 4<<10)

// stream yields bytes without holding them, and cannot be rewound.
type stream struct {
	remaining int64
	end       error // nil for io.EOF
}

func (s *stream) Read(p []byte) (int, error) {
	if s.remaining == 0 {
		return 0, cmp.Or(s.end, io.EOF)
	}
	n := copy(p[:min(int64(len(p)), s.remaining)], block)
	s.remaining -= int64(n)
	return n, nil
}

func (*stream) Close() error { return nil }

// payload is what the callers of a row upload.
type payload struct {
	kind bodyKind
	size int64
	data []byte // for getBody
	path string // for file
}

func newPayload(tb testing.TB, kind bodyKind, size int64) *payload {
	p := &payload{kind: kind, size: size}
	switch kind {
	case getBody, buffer:
		p.data = bytes.Repeat([]byte{'x'}, int(size))
	case file:
		p.path = filepath.Join(tb.TempDir(), "body")
		f, err := os.Create(p.path)
		require.NoError(tb, err)
		_, err = io.Copy(f, &stream{remaining: size})
		require.NoError(tb, err)
		require.NoError(tb, f.Sync(), "writeback must not run during the measurement")
		require.NoError(tb, f.Close())
	}
	return p
}

// newBodySetter returns what gives one caller's requests their body. It reuses its
// reader, so that only opening a file allocates.
func (p *payload) newBodySetter() func(*http.Request) error {
	switch p.kind {
	case getBody:
		reader := new(bytes.Reader)
		body := io.NopCloser(reader)
		getBodyCopy := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(p.data)), nil }
		return func(req *http.Request) error {
			reader.Reset(p.data)
			req.Body, req.GetBody, req.ContentLength = body, getBodyCopy, p.size
			return nil
		}
	case buffer:
		reader := new(bytes.Reader)
		body := io.NopCloser(reader)
		return func(req *http.Request) error {
			reader.Reset(p.data)
			req.Body = body
			return nil
		}
	case file:
		return func(req *http.Request) error {
			f, err := os.Open(p.path)
			req.Body, req.ContentLength = f, p.size
			return err
		}
	case readOnce:
		body := new(stream)
		return func(req *http.Request) error {
			body.remaining, req.Body = p.size, body
			return nil
		}
	default:
		return func(*http.Request) error { return nil }
	}
}
