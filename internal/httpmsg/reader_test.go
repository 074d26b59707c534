package httpmsg

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsInMemory_OnlyStandardReaders_Match(t *testing.T) {
	t.Parallel()
	for _, r := range []io.Reader{strings.NewReader("x"), bytes.NewReader(nil), new(bytes.Buffer)} {
		assert.Same(t, r, GetInMemoryReader(io.NopCloser(r)))
		assert.False(t, IsInMemory(io.NopCloser(bufio.NewReader(r))))
	}
	assert.True(t, IsInMemory(http.NoBody))
	assert.False(t, IsInMemory(io.NopCloser(struct{ *strings.Reader }{})))
}
