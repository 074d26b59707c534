package testutil

import (
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

// A TrackedBody is a read-once body that counts the bytes read and the calls of Close.
type TrackedBody struct {
	io.Reader
	ByteCount, CloseCount atomic.Int64
}

func (b *TrackedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	b.ByteCount.Add(int64(n))
	return n, err
}

// Close also closes the Reader, if that is an [io.Closer].
func (b *TrackedBody) Close() error {
	b.CloseCount.Add(1)
	if closer, ok := b.Reader.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// NewReadOnceBody returns a body that net/http cannot rewind.
func NewReadOnceBody(text string) *TrackedBody { return &TrackedBody{Reader: strings.NewReader(text)} }

// GenerateRandomBytes returns size bytes that depend only on seed.
func GenerateRandomBytes(seed uint64, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16), byte(seed >> 24)}).Read(data)
	return string(data)
}

// An InfiniteReader never ends. Read reports a full buffer and leaves its content unchanged.
type InfiniteReader struct{}

func (InfiniteReader) Read(p []byte) (int, error) { return len(p), nil }

// NewStalledBody returns a body whose Read blocks until it is closed.
func NewStalledBody() io.ReadCloser {
	reader, _ := io.Pipe()
	return reader
}
