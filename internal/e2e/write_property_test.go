package e2e_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

// respondAfterApplying sends any response that a server can send for a request that it has
// applied, except one that claims that it has not.
func respondAfterApplying(random *rand.Rand, w http.ResponseWriter) {
	statusCode := chooseRandomly(random, 0, 0, 201, 408, 429, 500, 502, 503, 503, 504, 529, 400+random.IntN(200))
	body := chooseRandomly(random, "", "try again", "Service Unavailable", "<h1>timeout</h1>", testutil.GenerateRandomBytes(random.Uint64(), random.IntN(5000)))
	switch statusCode {
	case 0:
		resetConnection(w)
		return
	case 425:
		statusCode = 500
	case 429:
		body = chooseRandomly(random, `{"code":8}`, `{"message":"too large","code":"resource_exhausted"}`)
	case 503, 529:
		if random.IntN(2) == 0 {
			w.Header().Set(chooseRandomly(random, "Via", "Proxy-Status"), "1.1 edge")
			w.Header().Set("Retry-After", "0")
		}
	default:
		w.Header().Set("Retry-After", "0")
	}
	w.WriteHeader(statusCode)
	_, _ = io.WriteString(&truncatingWriter{w, chooseRandomly(random, len(body), len(body), len(body)/2)}, body)
}

func TestWrite_RandomResponses_IsAppliedAtMostOnce(t *testing.T) {
	const callCount, workerCount = 800, 8
	testutil.ForEachProtocol(t, func(t *testing.T, protocol testutil.Protocol) {
		var requestCounts, applyCounts [callCount]atomic.Uint64
		server := protocol.StartServer(t, holdFirstRequests(workerCount, func(_ int64, w http.ResponseWriter, r *http.Request) {
			callIndex, _ := strconv.ParseUint(r.Header.Get("Call"), 10, 64)
			random := rand.New(rand.NewPCG(callIndex, requestCounts[callIndex].Add(1)))
			_, _ = io.Copy(io.Discard, r.Body)
			if random.IntN(3) == 0 {
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(chooseRandomly(random, 425, 429, 503))
				return
			}
			applyCounts[callIndex].Add(1)
			respondAfterApplying(random, w)
		}))
		server.Base.MaxIdleConnsPerHost = workerCount
		openIdleConnections(t, server.Base, server.URL, workerCount)

		var workers sync.WaitGroup
		for workerIndex := range uint64(workerCount) {
			workers.Go(func() {
				for callIndex := workerIndex; callIndex < callCount; callIndex += workerCount {
					sendRandomWrite(t.Context(), server, callIndex)
				}
			})
		}
		workers.Wait()
		var appliedCount, retriedCount int
		for callIndex := range callCount {
			require.LessOrEqual(t, applyCounts[callIndex].Load(), uint64(1), "call %d", callIndex)
			appliedCount += int(applyCounts[callIndex].Load())
			if requestCounts[callIndex].Load() > 1 {
				retriedCount++
			}
		}
		assert.Greater(t, appliedCount, callCount*9/10)
		assert.Greater(t, retriedCount, callCount/5, "rejections are still retried")
	})
}

// sendRandomWrite sends one write, with a method, a body and a nesting of retries that callIndex seeds.
func sendRandomWrite(ctx context.Context, server *testutil.Server, callIndex uint64) {
	random := rand.New(rand.NewPCG(callIndex, 0))
	options := []retryhttp.Option{testutil.NoBackoff, retryhttp.Budget(false)}
	base := chooseRandomly[http.RoundTripper](random, server.Base, testutil.RoundTripFunc(server.Base.RoundTrip), retryhttp.New(server.Base, options...))
	client := testutil.NewClient(retryhttp.New(base, options...))
	method := chooseRandomly(random, "POST", "PATCH", "GET")
	emptyHeaderName := chooseRandomly(random, "Idempotency-Key", "Other")
	bodyKind := random.IntN(3)
	sendWrite := func(ctx context.Context) error {
		if method == "GET" {
			ctx = retryhttp.WithPolicy(ctx, retryhttp.Idempotent(false))
		}
		body := []io.Reader{nil, strings.NewReader("pay"), testutil.NewReadOnceBody("pay")}[bodyKind]
		result := testutil.CollectResult(client.Do(testutil.NewRequest(ctx, method, server.URL, body, "Call", fmt.Sprint(callIndex), emptyHeaderName, "")))
		return fmt.Errorf("status %d, %v", result.Code, errors.Join(result.Err, result.ReadErr)) //nolint:errorlint // It hides the cause on purpose.
	}
	if random.IntN(2) == 0 {
		_ = sendWrite(ctx)
	} else {
		_ = retryhttp.Do(ctx, sendWrite, testutil.NoBackoff)
	}
}
