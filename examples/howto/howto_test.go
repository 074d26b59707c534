package howto_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/backoff"
	"github.com/retryhttp/retryhttp/retryhttptest"
)

const apiURL = "http://api.test/"

// runWithStatuses makes the nil base return statuses in order, and repeat the last, in virtual time.
func runWithStatuses(t *testing.T, statuses []int, test func(t *testing.T, countRequests func() int)) {
	synctest.Test(t, func(t *testing.T) {
		var faults []retryhttptest.Fault
		for _, status := range statuses {
			faults = append(faults, retryhttptest.ReturnStatus(status))
		}
		base := retryhttptest.InjectFaults(fixedStatus(statuses[len(statuses)-1]), faults...)
		original := http.DefaultTransport
		http.DefaultTransport = base
		defer func() { http.DefaultTransport = original }()
		test(t, func() int { return len(base.ListRequests()) })
	})
}

type fixedStatus int

func (s fixedStatus) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(s), Body: http.NoBody, Request: req}, nil
}

func sendRequest(t *testing.T, client *http.Client, req *http.Request) (statusCode int) {
	resp, err := client.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func newRequest(t *testing.T, method string) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, apiURL, nil)
	require.NoError(t, err)
	return req
}

func TestHowTo_AttemptsAndTimeouts_StopsAtTheLimit(t *testing.T) {
	runWithStatuses(t, []int{503}, func(t *testing.T, countRequests func() int) {
		client := retryhttp.Wrap(&http.Client{Timeout: 30 * time.Second}, // the whole call
			retryhttp.MaxAttempts(4),                // the first attempt included
			retryhttp.AttemptTimeout(5*time.Second), // each attempt, until its response headers
		)
		assert.Equal(t, 503, sendRequest(t, client, newRequest(t, "GET")))
		assert.Equal(t, 4, countRequests())
	})
}

func TestHowTo_POST_IsRetried(t *testing.T) {
	runWithStatuses(t, []int{500, 200, 500, 200}, func(t *testing.T, _ func() int) {
		req, orderID := newRequest(t, "POST"), "order-1"
		req.Header.Set("Idempotency-Key", orderID)
		assert.Equal(t, 200, sendRequest(t, retryhttp.Wrap(nil), req))

		req = newRequest(t, "POST")
		req = req.WithContext(retryhttp.WithPolicy(req.Context(), retryhttp.Idempotent(true)))
		assert.Equal(t, 200, sendRequest(t, retryhttp.Wrap(nil), req))
	})
}

func TestHowTo_404_IsRetried(t *testing.T) {
	runWithStatuses(t, []int{404, 503, 200}, func(t *testing.T, _ func() int) {
		client := retryhttp.Wrap(nil, retryhttp.RetryOnStatus(http.StatusNotFound))
		assert.Equal(t, 200, sendRequest(t, client, newRequest(t, "GET")))
	})
}

func TestHowTo_Logger_LogsTheRetry(t *testing.T) {
	runWithStatuses(t, []int{503, 200}, func(t *testing.T, _ func() int) {
		var output bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&output, nil))
		client := retryhttp.Wrap(nil, retryhttp.Logger(logger)) // such as slog.Default()
		sendRequest(t, client, newRequest(t, "GET"))
		assert.Contains(t, output.String(), "status=503")
	})
}

func fetchResponse(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if err != nil || resp.StatusCode < 400 {
		return resp, err
	}
	defer resp.Body.Close()
	attemptCount := retryhttp.AttemptNumber(resp.Request.Context())
	return nil, fmt.Errorf("status %d after %d attempts", resp.StatusCode, attemptCount)
}

func TestHowTo_ErrorStatus_BecomesAnErrorWithTheAttemptCount(t *testing.T) {
	runWithStatuses(t, []int{503}, func(t *testing.T, _ func() int) {
		_, err := fetchResponse(retryhttp.Wrap(nil), newRequest(t, "GET")) //nolint:bodyclose // There is no response.
		assert.EqualError(t, err, "status 503 after 6 attempts")
	})
}

func TestHowTo_CustomBackoff_SetsTheWaits(t *testing.T) {
	runWithStatuses(t, []int{503}, func(t *testing.T, _ func() int) {
		startTime := time.Now()
		waits := backoff.EqualJitter(backoff.Exponential(time.Second, 10*time.Second))
		client := retryhttp.Wrap(nil, retryhttp.Backoff(waits))
		sendRequest(t, client, newRequest(t, "GET"))
		assert.WithinRange(t, time.Now(), startTime.Add(12500*time.Millisecond), startTime.Add(25*time.Second))
	})
}

func TestHowTo_RetriesDisabled_SendsOnce(t *testing.T) {
	runWithStatuses(t, []int{503, 200}, func(t *testing.T, _ func() int) {
		req := newRequest(t, "GET")
		req = req.WithContext(retryhttp.WithPolicy(req.Context(), retryhttp.MaxAttempts(1)))
		assert.Equal(t, 503, sendRequest(t, retryhttp.Wrap(nil), req))
	})
}

func TestHowTo_CustomTLS_TrustsTheRoots(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())

	base := http.DefaultTransport.(*http.Transport).Clone()
	base.TLSClientConfig = &tls.Config{RootCAs: roots}
	client := &http.Client{Transport: retryhttp.New(base)}

	req, err := http.NewRequestWithContext(t.Context(), "GET", server.URL, nil)
	require.NoError(t, err)
	assert.Equal(t, 404, sendRequest(t, client, req))
}

func TestHowTo_TenMinutes_ConcurrentCallsKeepRetrying(t *testing.T) {
	runWithStatuses(t, []int{503}, func(t *testing.T, _ func() int) {
		startTime := time.Now()
		client := retryhttp.Wrap(nil,
			retryhttp.MaxElapsed(10*time.Minute),
			retryhttp.MaxAttempts(math.MaxInt),
			retryhttp.Budget(false), // or concurrent calls stop after 14 to 28 s in its queue
		)
		const callCount = 20
		durations := make(chan time.Duration)
		for range callCount {
			go func() {
				sendRequest(t, client, newRequest(t, "GET"))
				durations <- time.Since(startTime)
			}()
		}
		for range callCount {
			assert.InDelta(t, 585, (<-durations).Seconds(), 15)
		}
	})
}

func TestHowTo_RetriedDELETE_404MeansDeleted(t *testing.T) {
	runWithStatuses(t, []int{502, 404}, func(t *testing.T, _ func() int) {
		resp, err := retryhttp.Wrap(nil).Do(newRequest(t, "DELETE"))
		require.NoError(t, err)
		defer resp.Body.Close()
		isDeleted := resp.StatusCode < 300 || resp.StatusCode == http.StatusNotFound
		assert.True(t, isDeleted)
	})
}

func TestDocs_Snippets_AreInThisPackage(t *testing.T) {
	readWords := func(paths ...string) (text string) {
		for _, path := range paths {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			text += strings.Join(strings.Fields(string(content)), " ")
		}
		return text
	}
	source := readWords("howto_test.go", "stream_test.go")
	snippets := regexp.MustCompile("```go (.*?) ```").FindAllStringSubmatch(readWords("../../docs/how-to.md"), -1)
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		assert.True(t, strings.Contains(source, snippet[1]), snippet[1])
	}
}
