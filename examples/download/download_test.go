package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/testutil"
)

// runDownload runs the command in this process.
func runDownload(ctx context.Context, outputPath string, args ...string) error {
	return runCommand(ctx, append([]string{"-o", outputPath}, args...), io.Discard, io.Discard)
}

// interruptDownload cancels a download of firstContent after savedSize bytes.
func interruptDownload(t *testing.T, header []string) (server *fileServer, outputPath string) {
	server = startFileServer(t, remoteFile{content: firstContent, header: header, stallsAt: savedSize})
	outputPath = filepath.Join(t.TempDir(), "file.bin")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- runDownload(ctx, outputPath, server.URL) }()
	waitUntilSaved(t, outputPath)
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)
	return server, outputPath
}

func TestDownload_AfterInterruption_ContinuesOnlySameVersion(t *testing.T) {
	t.Parallel()
	oldTime := []string{"Last-Modified", "Sun, 06 Nov 1994 08:49:37 GMT"}
	laterTime := []string{"Last-Modified", "Mon, 07 Nov 1994 08:49:37 GMT"}
	recentTime := []string{"ETag", `"1"`, "Last-Modified", oldTime[1], "Date", oldTime[1]}
	weakETag := []string{"ETag", `W/"1"`}
	oneRange := []string{"", continuingRange}
	rangeThenFull := []string{"", continuingRange, ""}
	noRange := []string{"", ""}
	for name, test := range map[string]struct {
		firstHeader    []string
		second         remoteFile
		expectedRanges []string
	}{
		"same ETag":                    {firstETag, remoteFile{content: firstContent, header: firstETag}, oneRange},
		"same time":                    {oldTime, remoteFile{content: firstContent, header: oldTime}, oneRange},
		"other ETag":                   {firstETag, remoteFile{content: secondContent, header: secondETag}, rangeThenFull},
		"other time":                   {oldTime, remoteFile{content: secondContent, header: laterTime}, rangeThenFull},
		"Range ignored":                {firstETag, remoteFile{content: firstContent, header: firstETag, ignoredHeader: "Range"}, rangeThenFull},
		"other ETag, If-Range ignored": {firstETag, remoteFile{content: secondContent, header: secondETag, ignoredHeader: "If-Range"}, rangeThenFull},
		"other time, If-Range ignored": {oldTime, remoteFile{content: secondContent, header: laterTime, ignoredHeader: "If-Range"}, rangeThenFull},
		"reused ETag, other bytes":     {firstETag, remoteFile{content: testutil.GenerateRandomBytes(2, contentSize), header: firstETag}, rangeThenFull},
		"reused ETag, longer":          {firstETag, remoteFile{content: secondContent + "x", header: firstETag}, rangeThenFull},
		"reused ETag, shorter":         {firstETag, remoteFile{content: "short", header: firstETag}, rangeThenFull},
		"no validator":                 {nil, remoteFile{content: secondContent}, noRange},
		"weak ETag":                    {weakETag, remoteFile{content: secondContent, header: weakETag}, noRange},
		"recent time":                  {recentTime, remoteFile{content: secondContent, header: recentTime}, noRange},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, outputPath := interruptDownload(t, test.firstHeader)
			server.setFile(test.second)
			require.NoError(t, runDownload(t.Context(), outputPath, server.URL))
			assert.Equal(t, test.expectedRanges, server.listRanges())
			assertOnlyOutput(t, outputPath, test.second.content)
		})
	}
}

func TestDownload_PartialFileOfUnknownVersion_Restarts(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"other URL", "malformed version"} {
		t.Run(name, func(t *testing.T) {
			server, outputPath := interruptDownload(t, firstETag)
			url := server.URL
			if name == "other URL" {
				url += "/other"
			} else {
				require.NoError(t, os.Truncate(outputPath+".part.json", 20))
			}
			server.setFile(remoteFile{content: secondContent, header: firstETag})
			require.NoError(t, runDownload(t.Context(), outputPath, url))
			assertOnlyOutput(t, outputPath, secondContent)
		})
	}
}

func TestDownload_CompleteButNotRenamed_FetchesOnlyOverlap(t *testing.T) {
	t.Parallel()
	server, outputPath := interruptDownload(t, firstETag)
	require.NoError(t, os.WriteFile(outputPath+".part", []byte(firstContent), 0o600))
	server.setFile(remoteFile{content: firstContent, header: firstETag})
	require.NoError(t, runDownload(t.Context(), outputPath, server.URL))
	assert.Equal(t, []string{"", fmt.Sprintf("bytes=%d-", contentSize-overlapSize)}, server.listRanges())
	assertOnlyOutput(t, outputPath, firstContent)
}

func TestDownload_ErrorStatus_KeepsPartialFile(t *testing.T) {
	t.Parallel()
	server, outputPath := interruptDownload(t, firstETag)
	server.setFile(remoteFile{statusCode: 403})
	assert.ErrorContains(t, runDownload(t.Context(), outputPath, server.URL), "403")
	assert.Equal(t, []string{"file.bin.part", "file.bin.part.json"}, listFileNames(t, filepath.Dir(outputPath)))
}

func TestDownload_WrongChecksum_KeepsExistingOutput(t *testing.T) {
	t.Parallel()
	server := startFileServer(t, remoteFile{content: firstContent, header: firstETag})
	outputPath := filepath.Join(t.TempDir(), "file.bin")
	require.NoError(t, os.WriteFile(outputPath, []byte("previous"), 0o600))
	err := runDownload(t.Context(), outputPath, "-sha256", formatChecksum(secondContent), server.URL)
	assert.ErrorContains(t, err, "the SHA-256 is "+formatChecksum(firstContent))
	assertOnlyOutput(t, outputPath, "previous")
}

func TestDownload_BreakWithNoValidator_ResumesOnlyWithChecksum(t *testing.T) {
	t.Parallel()
	server := startFileServer(t, remoteFile{content: firstContent, breaksAt: savedSize})
	outputPath := filepath.Join(t.TempDir(), "file.bin")
	assert.ErrorIs(t, runDownload(t.Context(), outputPath, server.URL), io.ErrUnexpectedEOF)
	assert.Empty(t, listFileNames(t, filepath.Dir(outputPath)))

	require.NoError(t, runDownload(t.Context(), outputPath, "-sha256", formatChecksum(firstContent), server.URL))
	assertOnlyOutput(t, outputPath, firstContent)
}

func TestDownload_EmptyFile_IsSaved(t *testing.T) {
	t.Parallel()
	outputPath := filepath.Join(t.TempDir(), "file.bin")
	require.NoError(t, runDownload(t.Context(), outputPath, startFileServer(t, remoteFile{header: firstETag}).URL))
	assertOnlyOutput(t, outputPath, "")
}
