package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

// newFlakyGitHub fails the first two reads of an issue, and every create.
func newFlakyGitHub() http.Handler {
	var readCount atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/octo/demo/issues/1", func(w http.ResponseWriter, _ *http.Request) {
		switch readCount.Add(1) {
		case 1:
			http.Error(w, `{"message":"Server Error"}`, http.StatusBadGateway)
		case 2:
			now := time.Now()
			w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.Header().Set("X-RateLimit-Reset", fmt.Sprint(now.Unix()+1))
			http.Error(w, `{"message":"API rate limit exceeded"}`, http.StatusForbidden)
		default:
			fmt.Fprint(w, `{"number":1,"title":"The build is flaky"}`)
		}
	})
	mux.HandleFunc("POST /repos/octo/demo/issues", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message":"Server Error"}`, http.StatusBadGateway)
	})
	return mux
}
