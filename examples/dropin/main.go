// Dropin gives the same code a plain client and a retrying one, against a
// server that fails two requests in three.
package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/retryhttp/retryhttp"
)

func main() {
	var requestCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requestCount.Add(1)%3 != 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()

	fmt.Println("plain:   ", getStatus(http.DefaultClient, server.URL))
	fmt.Println("retrying:", getStatus(&http.Client{Transport: retryhttp.New(nil)}, server.URL))
}

// getStatus represents your code, which does not change.
func getStatus(client *http.Client, url string) string {
	resp, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return resp.Status
}
