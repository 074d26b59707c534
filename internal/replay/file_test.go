package replay

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func createFile(t *testing.T, content string) *os.File {
	path := filepath.Join(t.TempDir(), "body")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestNewFileSource(t *testing.T) {
	t.Parallel()
	type wrapper struct{ *os.File }
	pipe, writer, err := os.Pipe()
	require.NoError(t, err)
	defer pipe.Close()
	defer writer.Close()
	for name, test := range map[string]struct {
		body     io.ReadCloser
		expected bool
	}{
		"a file":                        {createFile(t, "12345"), true},
		"a file in a NopCloser":         {io.NopCloser(createFile(t, "12345")), true},
		"a wrapper that fits the limit": {wrapper{createFile(t, "12345")}, false},
		"a larger wrapper":              {wrapper{createFile(t, "123456")}, true},
		"a pipe":                        {pipe, false},
		"no ReadAt":                     {newReadOnceBody("123456"), false},
	} {
		assert.Equal(t, test.expected, newFileSource(test.body, 5) != nil, name)
	}
}

func TestFileSource_FileChangesBetweenAttempts(t *testing.T) {
	t.Parallel()
	const content = "0123456789"
	writeAt := func(offset int64) func(*os.File) {
		return func(file *os.File) { _, _ = file.WriteAt([]byte("!"), offset) }
	}
	touch := func(file *os.File) { _ = os.Chtimes(file.Name(), time.Time{}, time.Now().Add(time.Hour)) }
	for name, test := range map[string]struct {
		sentSize int
		change   func(*os.File)
		expected error
	}{
		"not at all":                {4, func(*os.File) {}, nil},
		"in the part that was sent": {100, writeAt(5), ErrNotReplayable},
		"in time, partly sent":      {4, touch, ErrNotReplayable},
		"in time, wholly sent":      {100, touch, nil},
		"by appending":              {100, writeAt(10), nil},
		"by truncation":             {100, func(file *os.File) { _ = file.Truncate(2) }, io.ErrUnexpectedEOF},
	} {
		file := createFile(t, content)
		call := beginCall(t, &http.Request{Body: file}, Limits{})
		_, _ = call.sendBytes(test.sentSize)
		test.change(file)
		require.Equal(t, test.expected, call.prepareRetry(), name)
		if test.expected == nil {
			sent, _ := call.sendBytes(100)
			assert.Equal(t, content, sent, name)
		}
	}
}
