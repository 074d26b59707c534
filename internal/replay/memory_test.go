package replay

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMemoryBody_ReplaysFromTheInitialPosition(t *testing.T) {
	t.Parallel()
	for _, reader := range []io.Reader{strings.NewReader("<hello"), bytes.NewReader([]byte("<hello")), bytes.NewBufferString("<hello")} {
		_, _ = reader.Read(make([]byte, 1))
		memory := newMemoryBody(io.NopCloser(reader))
		_, _ = io.ReadAll(reader)
		for range 2 {
			assert.NoError(t, iotest.TestReader(memory.newReader(), []byte("hello")), "%T", reader)
		}
	}
	assert.Nil(t, newMemoryBody(newReadOnceBody("hello")))
}

func TestMemoryBody_CopyBytes_SurvivesReuseOfTheSlice(t *testing.T) {
	t.Parallel()
	data := []byte("hello")
	memory := newMemoryBody(io.NopCloser(bytes.NewReader(data)))
	memory.copyBytes()
	clear(data)
	assert.NoError(t, iotest.TestReader(memory.newReader(), []byte("hello")))
}

func TestMemoryBody_AttemptGetBody(t *testing.T) {
	t.Parallel()
	for body, expected := range map[string]string{"coded": "coded", "": "plain"} {
		req := &http.Request{Body: io.NopCloser(strings.NewReader(body)), GetBody: newGetBody("plain"), ContentLength: 5}
		call := beginCall(t, req, Limits{})
		assert.False(t, call.CanUseOriginal())
		reader, err := call.startAttempt().GetBody()
		require.NoError(t, err)
		assert.NoError(t, iotest.TestReader(reader, []byte(expected)), "Body is %q", body)
	}
}
