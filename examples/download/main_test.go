package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// childProcessVariable is set in the environment of a test binary that must run main.
const childProcessVariable = "DOWNLOAD_TEST_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(childProcessVariable) != "" {
		main()
		return
	}
	m.Run()
}

func newChildProcess(t *testing.T, args ...string) *exec.Cmd {
	executable, err := os.Executable()
	require.NoError(t, err)
	child := exec.CommandContext(t.Context(), executable, args...)
	child.Env = append(os.Environ(), childProcessVariable+"=1")
	child.Dir = t.TempDir()
	return child
}

func Example() {
	if err := runCommand(context.Background(), nil, os.Stdout, io.Discard); err != nil {
		fmt.Println(err)
	}
	// Output:
	// saved demo.bin (16.0 MiB)
	// SHA-256 verified
}

func TestCommand_ProcessKilled_NextRunSavesCurrentFile(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		second          remoteFile
		expectedMessage string
		expectedRanges  []string
	}{
		"unchanged file": {remoteFile{content: firstContent, header: firstETag}, "continuing after 195.3 KiB", []string{"", continuingRange}},
		"changed file":   {remoteFile{content: secondContent, header: secondETag}, "100%", []string{"", continuingRange, ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startFileServer(t, remoteFile{content: firstContent, header: firstETag, stallsAt: savedSize})
			killed := newChildProcess(t, server.URL+"/file.bin")
			outputPath := filepath.Join(killed.Dir, "file.bin")
			require.NoError(t, killed.Start())
			waitUntilSaved(t, outputPath)
			require.NoError(t, killed.Process.Kill())
			require.Error(t, killed.Wait())
			assert.NoFileExists(t, outputPath)

			server.setFile(test.second)
			output, err := newChildProcess(t, "-o", outputPath, "-sha256", formatChecksum(test.second.content), server.URL+"/file.bin").CombinedOutput()
			require.NoError(t, err, "%s", output)
			assert.Contains(t, string(output), test.expectedMessage)
			assert.Equal(t, test.expectedRanges, server.listRanges())
			assertOnlyOutput(t, outputPath, test.second.content)
		})
	}
}

func TestCommand_DownloadFails_ExitsWithStatus1(t *testing.T) {
	t.Parallel()
	child := newChildProcess(t, startFileServer(t, remoteFile{statusCode: 404}).URL+"/missing")
	output, _ := child.CombinedOutput()
	assert.Equal(t, 1, child.ProcessState.ExitCode())
	assert.Equal(t, "download: the server responded with 404 Not Found\n", string(output))
	assert.Empty(t, listFileNames(t, child.Dir))
}

func TestParseArguments_Arguments_GiveOutputPathOrError(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		args          []string
		expectedPath  string
		expectedError string
	}{
		{args: []string{"https://a.test/dir/go%201.tar.gz?token=x"}, expectedPath: "go 1.tar.gz"},
		{args: []string{"-o", "out", "https://a.test/"}, expectedPath: "out"},
		{args: []string{"https://a.test"}, expectedError: "no file name"},
		{args: []string{"https://a.test/"}, expectedError: "no file name"},
		{args: []string{"https://a.test/%2e%2e"}, expectedError: "no file name"},
		{args: []string{"https://a.test/file", "-o", "out"}, expectedError: "one URL"},
		{args: []string{"-sha256", "abcd", "https://a.test/file"}, expectedError: "64 hexadecimal digits"},
	} {
		job, err := parseArguments(test.args, io.Discard)
		if test.expectedError != "" {
			assert.ErrorContains(t, err, test.expectedError, test.args)
		} else if assert.NoError(t, err, test.args) {
			assert.Equal(t, test.expectedPath, job.outputPath)
		}
	}
}
