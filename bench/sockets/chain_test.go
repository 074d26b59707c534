package sockets_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

const chainLength, chainTimeout = 3, 40 * time.Second

// runService prints its URL, and serves requests by calling config.URL.
func runService(config processConfig, output *json.Encoder) error {
	client := &http.Client{Transport: newTransport(config.Library, http.DefaultTransport)}
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !sendGet(req.Context(), client, config.URL) {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	if config.Library == wrapped {
		handler = retryhttp.WrapHandler(handler)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	if err := output.Encode("http://" + listener.Addr().String()); err != nil {
		return err
	}
	return http.Serve(listener, handler)
}

// runChain makes one call, without retries, through three processes to a server that always fails.
func runChain(t *testing.T, library string) (sendCount int64, elapsed time.Duration) {
	var received atomic.Int64
	bottom := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		received.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer bottom.Close()
	url := bottom.URL
	for range chainLength {
		require.NoError(t, startProcess(t, processConfig{Library: library, URL: url}).Decode(&url))
	}
	ctx, cancel := context.WithTimeout(t.Context(), chainTimeout)
	defer cancel()
	startTime := time.Now()
	assert.False(t, sendGet(ctx, bottom.Client(), url))
	return received.Load(), time.Since(startTime)
}

func TestCallChain_WrapHandler_OnlyTheLastServiceRetries(t *testing.T) {
	skipUnlessRequested(t)
	sendCount, elapsed := runChain(t, wrapped)
	unwrappedSendCount, unwrappedElapsed := runChain(t, defaults)
	fmt.Printf("\n| | Sends at the bottom | Time to fail, up to %v |\n|---|---|---|\n| %s | %d | %.1f s |\n| %s | %d | %.1f s |\n",
		chainTimeout, wrapped, sendCount, elapsed.Seconds(), defaults, unwrappedSendCount, unwrappedElapsed.Seconds())
	assert.EqualValues(t, 6, sendCount)
	assert.Less(t, elapsed, 30*time.Second)
	assert.Greater(t, unwrappedSendCount, 2*sendCount)
}
