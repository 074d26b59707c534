// Download saves a URL to a file, and is meant to be copied and adapted.
//
//	go run ./examples/download [-o FILE] [-sha256 HEX] [URL]
//
// Within one run, retryhttp retries the request and resumes a body that breaks. This program
// adds what a transport cannot do. It writes to FILE.part, continues that file in the next
// run if the process is killed, verifies the checksum, and renames the file to FILE only when
// it is complete. Two processes must not write to one FILE at the same time.
//
// With no URL it downloads from its own server on loopback, which breaks every response.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"path"
	"path/filepath"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runCommand(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "download:", err)
		os.Exit(1)
	}
}

// runCommand writes the result to stdout, and the progress bar to stderr.
func runCommand(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	job, err := parseArguments(args, stderr)
	if err != nil {
		return err
	}
	if job.url == "" {
		stopDemo, err := startDemo(job)
		if err != nil {
			return err
		}
		defer stopDemo()
	}
	size, err := job.download(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "saved %s (%s)\n", filepath.Base(job.outputPath), formatSize(size))
	if job.expectedSHA256 != nil {
		fmt.Fprintln(stdout, "SHA-256 verified")
	}
	return nil
}

func parseArguments(args []string, stderr io.Writer) (*downloadJob, error) {
	job := &downloadJob{progress: progressBar{output: stderr}}
	flags := flag.NewFlagSet("download", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: download [-o FILE] [-sha256 HEX] [URL]")
		flags.PrintDefaults()
	}
	flags.StringVar(&job.outputPath, "o", "", "the `file` to write (default: the last segment of the URL's path)")
	flags.Func("sha256", "the expected SHA-256 of the file, in `hex`", func(value string) error {
		checksum, err := hex.DecodeString(value)
		if err != nil || len(checksum) != sha256.Size {
			return fmt.Errorf("expected %d hexadecimal digits", 2*sha256.Size)
		}
		job.expectedSHA256 = checksum
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 1 {
		return nil, fmt.Errorf("expected one URL after the flags, got %d arguments", flags.NArg())
	}
	job.url = flags.Arg(0)
	if job.url == "" || job.outputPath != "" {
		return job, nil
	}
	var err error
	job.outputPath, err = getDefaultFileName(job.url)
	return job, err
}

// getDefaultFileName returns the last segment of the path of rawURL, if that names a file in
// the current directory.
func getDefaultFileName(rawURL string) (string, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return "", err
	}
	name := path.Base(parsed.Path)
	if name == "." || !filepath.IsLocal(name) || name != filepath.Base(name) {
		return "", fmt.Errorf("the URL path %q has no file name; set one with -o", parsed.Path)
	}
	return name, nil
}
