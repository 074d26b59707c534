package main

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"
)

// The demo's file takes six responses, so its progress bar is visible for a moment.
const (
	demoFileSize      = 16 << 20
	demoResponseLimit = 3 << 20
)

// startDemo starts a server on loopback that breaks every response, and points job at it.
// Unless job has an output path, the file goes to a temporary directory that stop removes.
func startDemo(job *downloadJob) (stop func(), err error) {
	outputDirectory, err := os.MkdirTemp("", "download-demo")
	if err != nil {
		return nil, err
	}
	content := make([]byte, demoFileSize)
	_, _ = rand.Read(content)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		http.ServeContent(&truncatingWriter{w, demoResponseLimit}, r, "", time.Time{}, bytes.NewReader(content))
	}))

	job.url = server.URL
	if job.outputPath == "" {
		job.outputPath = filepath.Join(outputDirectory, "demo.bin")
	}
	if job.expectedSHA256 == nil {
		checksum := sha256.Sum256(content)
		job.expectedSHA256 = checksum[:]
	}
	return func() {
		server.Close()
		_ = os.RemoveAll(outputDirectory)
	}, nil
}

// truncatingWriter aborts the response after remainingCount body bytes.
type truncatingWriter struct {
	http.ResponseWriter
	remainingCount int
}

func (w *truncatingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.remainingCount)])
	w.remainingCount -= n
	if n < len(p) {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}
