package migration

import (
	"bytes"
	"io"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"
)

func bytesBefore(url string, data []byte) (*retryablehttp.Request, error) {
	return retryablehttp.NewRequest(http.MethodPut, url, data)
}

func bytesAfter(url string, data []byte) (*http.Request, error) {
	return http.NewRequest(http.MethodPut, url, bytes.NewReader(data))
}

func readerBefore(url string, body io.Reader) (*retryablehttp.Request, error) {
	return retryablehttp.NewRequest(http.MethodPut, url, body)
}

// readerAfter reads the body first, to send a Content-Length.
func readerAfter(url string, body io.Reader) (*http.Request, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	return bytesAfter(url, data)
}
