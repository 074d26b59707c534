package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/retryhttp/retryhttp"
)

const (
	// timeout limits the wait for a response, and each silence within its body.
	timeout = 30 * time.Second

	// overlapSize is the number of saved bytes that are fetched again and compared. They
	// reveal a server that replaced the file and kept its validator.
	overlapSize = 64 << 10
)

// errCannotContinue means that the saved bytes are not known to belong to the server's file.
var errCannotContinue = errors.New("the partial file cannot be continued")

// downloadJob saves one URL to one file.
type downloadJob struct {
	url            string
	outputPath     string
	expectedSHA256 []byte // nil if the file is not verified
	progress       progressBar
}

// download creates or replaces j.outputPath, and returns its size. After an error that path is
// unchanged, and the partial file remains if a later run can continue it.
func (j *downloadJob) download(ctx context.Context) (int64, error) {
	partial, err := openPartialFile(j.outputPath)
	if err != nil {
		return 0, err
	}
	defer partial.close()
	defer j.progress.finish()

	client := retryhttp.Wrap(nil,
		retryhttp.AttemptTimeout(timeout),
		retryhttp.StallTimeout(timeout),
		// With a checksum, a file that changes unnoticed cannot be saved.
		retryhttp.ResumeWithoutValidator(j.expectedSHA256 != nil),
		retryhttp.Observe(func(event retryhttp.Event) {
			if event.Kind == retryhttp.EventResume {
				j.progress.resumeCount++
			}
		}),
	)
	err = j.fetchInto(ctx, client, partial, partial.canContinue(j.url))
	if errors.Is(err, errCannotContinue) {
		err = j.fetchInto(ctx, client, partial, false)
	}
	if err != nil {
		return 0, err
	}
	if err := partial.commit(j.expectedSHA256); err != nil {
		return 0, err
	}
	return partial.size, nil
}

// fetchInto completes partial with one request, which is for a range if continues is true.
func (j *downloadJob) fetchInto(ctx context.Context, client *http.Client, partial *partialFile, continues bool) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, j.url, nil)
	if err != nil {
		return err
	}
	// Ranges count encoded bytes, so net/http must not decompress the body.
	req.Header.Set("Accept-Encoding", "identity")
	start := max(partial.size-overlapSize, 0)
	if continues {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", start))
		req.Header.Set("If-Range", partial.version.getValidator())
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()

	switch {
	case !continues && resp.StatusCode == http.StatusOK:
		err = partial.restart(newFileVersion(j.url, resp))
	case continues && resp.StatusCode == http.StatusPartialContent:
		err = verifyRange(resp, partial, start)
	case continues && (resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusRequestedRangeNotSatisfiable):
		// The file has changed, or ranges do not work. The body of this 200 is not used,
		// because some servers send a range with that status.
		err = errCannotContinue
	default:
		err = fmt.Errorf("the server responded with %s", resp.Status)
	}
	if err != nil {
		return err
	}
	j.progress.start(partial.size, partial.version.Size)
	_, err = io.Copy(io.MultiWriter(partial, &j.progress), resp.Body)
	return err
}

// verifyRange checks that resp is the saved version from start to its end, and reads the
// bytes that partial already has. It returns errCannotContinue if anything differs.
func verifyRange(resp *http.Response, partial *partialFile, start int64) error {
	var first, last, total int64
	_, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
	isRemainder := err == nil && first == start && last == total-1 && total >= partial.size
	if !isRemainder || !partial.version.matchesRange(resp, total) {
		return errCannotContinue
	}
	partial.version.Size = total

	saved := make([]byte, partial.size-start)
	if _, err := partial.file.ReadAt(saved, start); err != nil {
		return err
	}
	fetched := make([]byte, len(saved))
	if _, err := io.ReadFull(resp.Body, fetched); err != nil {
		return err
	}
	if !bytes.Equal(saved, fetched) {
		return errCannotContinue
	}
	return nil
}
