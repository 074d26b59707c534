package replay

import (
	"bytes"
	"io"
	"strings"

	"github.com/retryhttp/retryhttp/internal/httpmsg"
)

// A memoryBody is a snapshot of the reader of an in-memory body, taken before the first
// attempt advances it. The bytes are not copied. At most one of its readers has any.
type memoryBody struct {
	bytes  bytes.Reader
	string strings.Reader
}

// newMemoryBody returns nil if body is not in memory.
func newMemoryBody(body io.ReadCloser) *memoryBody {
	switch reader := httpmsg.GetInMemoryReader(body).(type) {
	case *bytes.Buffer:
		return &memoryBody{bytes: *bytes.NewReader(reader.Bytes())}
	case *bytes.Reader:
		return &memoryBody{bytes: *reader}
	case *strings.Reader:
		return &memoryBody{string: *reader}
	default:
		return nil
	}
}

func (m *memoryBody) getSize() int64 { return int64(m.bytes.Len() + m.string.Len()) }

// copyBytes makes m independent of the caller's slice.
func (m *memoryBody) copyBytes() {
	data := make([]byte, m.bytes.Len())
	_, _ = m.bytes.Read(data)
	m.bytes.Reset(data)
}

func (m *memoryBody) newReader() io.ReadCloser {
	if m.string.Len() > 0 {
		return io.NopCloser(new(m.string))
	}
	return io.NopCloser(new(m.bytes))
}

// open is newReader with the signature of http.Request.GetBody.
func (m *memoryBody) open() (io.ReadCloser, error) { return m.newReader(), nil }
