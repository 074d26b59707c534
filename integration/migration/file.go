package migration

import (
	"io"
	"math"
	"net/http"
	"os"

	"github.com/hashicorp/go-retryablehttp"
)

func fileBefore(url string, file *os.File) (*retryablehttp.Request, error) {
	return retryablehttp.NewRequest(http.MethodPut, url, file)
}

// fileAfter sends the file from its start, follows a 307, and leaves the file open.
func fileAfter(url string, file *os.File) (*http.Request, error) {
	whole := func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(file, 0, math.MaxInt64)) }
	req, err := http.NewRequest(http.MethodPut, url, whole())
	if err != nil {
		return nil, err
	}
	req.GetBody = func() (io.ReadCloser, error) { return whole(), nil }
	return req, nil
}
