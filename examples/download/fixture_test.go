package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/testutil"
)

const (
	contentSize = 300_000
	// savedSize is the number of bytes that an interrupted run saves.
	savedSize = 200_000
)

var (
	firstContent = testutil.GenerateRandomBytes(1, contentSize)
	// secondContent equals firstContent in the overlap, so only a validator reveals the change.
	secondContent   = "changed" + firstContent[7:contentSize-7] + "changed"
	firstETag       = []string{"ETag", `"1"`}
	secondETag      = []string{"ETag", `"2"`}
	continuingRange = fmt.Sprintf("bytes=%d-", savedSize-overlapSize)
)

// remoteFile says how a fileServer responds.
type remoteFile struct {
	content       string
	header        []string // names and values
	ignoredHeader string   // a request header
	statusCode    int      // sent in place of the content, unless zero
	stallsAt      int      // the byte count after which a body waits for the client to disconnect, unless zero
	breaksAt      int      // the byte count after which a body breaks, unless zero
}

// fileServer serves one replaceable file on loopback, and records the Range of each request.
type fileServer struct {
	*httptest.Server
	mu     sync.Mutex
	file   remoteFile
	ranges []string
}

func startFileServer(t *testing.T, file remoteFile) *fileServer {
	server := &fileServer{file: file}
	server.Server = httptest.NewTestServer(t, server)
	server.Start()
	return server
}

func (s *fileServer) setFile(file remoteFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.file = file
}

func (s *fileServer) listRanges() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ranges)
}

func (s *fileServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	file := s.file
	s.ranges = append(s.ranges, r.Header.Get("Range"))
	s.mu.Unlock()

	maps.Copy(w.Header(), testutil.NewHeader(file.header...))
	r.Header.Del(file.ignoredHeader)
	if file.statusCode != 0 {
		w.WriteHeader(file.statusCode)
		return
	}
	if file.stallsAt > 0 {
		defer func() { <-r.Context().Done() }()
	}
	modifiedAt, _ := http.ParseTime(w.Header().Get("Last-Modified"))
	byteLimit := cmp.Or(file.stallsAt, file.breaksAt, math.MaxInt)
	http.ServeContent(&truncatingWriter{w, byteLimit}, r, "", modifiedAt, strings.NewReader(file.content))
}

// waitUntilSaved waits until the partial file of outputPath has savedSize bytes.
func waitUntilSaved(t *testing.T, outputPath string) {
	testutil.WaitUntil(t, "the partial file is written", func() bool {
		info, err := os.Stat(outputPath + ".part")
		return err == nil && info.Size() == savedSize
	})
}

func listFileNames(t *testing.T, directory string) []string {
	entries, err := os.ReadDir(directory)
	require.NoError(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// assertOnlyOutput checks that outputPath holds expected, and that no other file is beside it.
func assertOnlyOutput(t *testing.T, outputPath, expected string) {
	t.Helper()
	actual, err := os.ReadFile(outputPath)
	require.NoError(t, err)
	assert.True(t, string(actual) == expected, "the output has %d bytes that are not the expected %d", len(actual), len(expected))
	assert.Equal(t, []string{filepath.Base(outputPath)}, listFileNames(t, filepath.Dir(outputPath)))
}

func formatChecksum(content string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}
