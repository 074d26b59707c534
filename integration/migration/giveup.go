package migration

import (
	"fmt"
	"net/http"

	"github.com/retryhttp/retryhttp"
)

// doOrFail is client.Do, but turns a last failed response into an error.
func doOrFail(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if err != nil || !retryhttp.Transient(retryhttp.Attempt{Request: req, Response: resp}) { // or your own rule
		return resp, err
	}
	resp.Body.Close()
	attempts := retryhttp.AttemptNumber(resp.Request.Context())
	return nil, fmt.Errorf("%s %s giving up after %d attempt(s)", req.Method, req.URL.Redacted(), attempts)
}
