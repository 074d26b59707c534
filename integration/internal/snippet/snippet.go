// Package snippet checks that the code in the docs is the code that the tests
// run. A page quotes a file by linking to it, and following the link with a Go
// block that holds everything after the file's imports.
package snippet

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// quotedFile matches a link to a source file, and the Go block after it.
var quotedFile = regexp.MustCompile("(?s)\\(\\.\\./integration/\\w+/(\\w+\\.go)\\):\n\n```go\n(.*?)```")

// AssertQuoted checks that the pages of docs/ link to each source file of the calling package,
// and that a Go block after such a link is that file's code. Tests and doc.go are left out.
func AssertQuoted(t *testing.T, pages ...string) {
	t.Helper()
	var text string
	for _, page := range pages {
		text += readText(t, "../../docs/"+page)
	}
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range files {
		if file != "doc.go" && !strings.HasSuffix(file, "_test.go") {
			assert.True(t, strings.Contains(text, "/"+file+")"), "no page links to %s", file)
		}
	}
	for _, match := range quotedFile.FindAllStringSubmatch(text, -1) {
		_, code, _ := strings.Cut(readText(t, match[1]), "\n)\n\n") // what follows the imports
		assert.Equal(t, code, match[2], match[1])
	}
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
