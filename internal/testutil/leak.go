package testutil

import (
	"regexp"
	"runtime"
	"strings"
	"testing"
)

const modulePath = "github.com/retryhttp/retryhttp"

// libraryFrame matches a stack frame, or the creator of a goroutine, in the root package or an
// internal one. It captures the package's path within the module, and the source file.
var libraryFrame = regexp.MustCompile(`(?m)^(?:created by )?` + regexp.QuoteMeta(modulePath) + `(/internal/[\w/]+)?\..*\n\t(.*\.go):`)

// RequireNoGoroutines waits until no goroutine is running the library's code or was started by it.
// A test that uses it must not be parallel.
func RequireNoGoroutines(t *testing.T) {
	t.Helper()
	var frame string
	defer func() {
		if frame != "" {
			t.Logf("leaked goroutine: %s", frame)
		}
	}()
	buffer := make([]byte, 16<<20)
	WaitUntil(t, "the library's goroutines end", func() bool {
		frame = findLibraryFrame(string(buffer[:runtime.Stack(buffer, true)]))
		return frame == ""
	})
}

// findLibraryFrame returns the first frame in stacks that is library code and not test code, or "".
func findLibraryFrame(stacks string) string {
	for _, match := range libraryFrame.FindAllStringSubmatch(stacks, -1) {
		packagePath, file := match[1], match[2]
		isTestCode := strings.HasSuffix(file, "_test.go") || packagePath == "/internal/testutil" || strings.HasPrefix(packagePath, "/internal/scenario")
		if !isTestCode {
			return match[0]
		}
	}
	return ""
}

// MeasureHeap returns the bytes of live objects in the process. A test that uses it must not be parallel.
func MeasureHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties sync.Pool
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
