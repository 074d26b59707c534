package main

import (
	"net/http"
	"sync/atomic"
	"time"
)

const hangInterval, slotCount = 20, 2

func newHangingBackend() http.Handler {
	var requestCount atomic.Int64
	return http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if requestCount.Add(1)%hangInterval == 0 {
			<-req.Context().Done()
		}
		time.Sleep(serviceTime)
	})
}

// newOverloadedBackend serves 100 requests a second, in order of arrival.
func newOverloadedBackend() http.Handler {
	slots := make(chan struct{}, slotCount)
	return http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		select {
		case slots <- struct{}{}:
			time.Sleep(serviceTime)
			<-slots
		case <-req.Context().Done():
		}
	})
}
