package e2e_test

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var useLargeUploads = flag.Bool("large-uploads", false, "run the upload tests with 1 GiB bodies and more rounds")

func getLargeUploadSize() int64 {
	if *useLargeUploads {
		return 1 << 30
	}
	return 64 << 20
}

func TestUpload_LargeBody_UsesBoundedMemory(t *testing.T) {
	size := getLargeUploadSize()
	sparse := createFile(t, "")
	require.NoError(t, sparse.Truncate(size))
	for name, test := range map[string]struct {
		body     io.Reader
		maxHeap  int64
		requests int64
	}{
		"a file":   {sparse, 1 << 20, 2},
		"a stream": {io.LimitReader(testutil.InfiniteReader{}, size), 9 << 20, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var peak atomic.Int64
			server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				var total int64
				for step, err := int64(1<<20), error(nil); err == nil; step += step / 2 {
					var copied int64
					copied, err = io.CopyN(io.Discard, r.Body, step)
					total += copied
					peak.Store(max(peak.Load(), testutil.MeasureHeap()))
				}
				assert.EqualValues(t, size, total)
				if n == 1 {
					w.WriteHeader(503)
				}
			})
			req := testutil.NewRequest(t.Context(), "PUT", server.URL, test.body)
			req.ContentLength = size
			before := testutil.MeasureHeap()
			require.NoError(t, testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff), req).Err)
			t.Logf("heap grew by %d KiB", (peak.Load()-before)>>10)
			assert.Less(t, peak.Load()-before, test.maxHeap)
			assert.Equal(t, test.requests, server.RequestCount.Load())
		})
	}
}

// Attempts continue reading after their call has returned, while other calls reuse
// the buffers. The race detector sees any sharing, and the check any mixing.
func TestUpload_PooledBuffers_NeverMixRequests(t *testing.T) {
	var lateReaders, calls sync.WaitGroup
	transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		fillByte := []byte(req.Header.Get("Fill"))
		lateReaders.Go(func() {
			result, err := io.ReadAll(req.Body)
			assert.Equal(t, len(result), bytes.Count(result, fillByte), "another request's bytes")
			assert.True(t, err != nil || len(result) == 100_000, "a clean EOF after %d bytes", len(result))
		})
		if rand.IntN(3) == 0 {
			lateReaders.Go(func() { _ = req.Body.Close() })
		}
		time.Sleep(rand.N(100 * time.Microsecond))
		return testutil.RespondWithStatus([]int{200, 503}[rand.IntN(2)])(req)
	}), testutil.NoBackoff, retryhttp.Budget(false))
	for worker := range 16 {
		calls.Go(func() {
			fill := string(rune('a' + worker))
			content := strings.Repeat(fill, 100_000)
			for round := range 40 {
				ctx := retryhttp.WithPolicy(t.Context(), retryhttp.BufferLimit(int64(round)*5000))
				testutil.SendRequest(transport, testutil.NewRequest(ctx, "PUT", testutil.MockURL, testutil.NewReadOnceBody(content), "Fill", fill))
			}
		})
	}
	calls.Wait()
	lateReaders.Wait()
	testutil.RequireNoGoroutines(t)
}

// respondWithChecksum responds with status, and the length and checksum of the upload.
func respondWithChecksum(status int) testutil.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		sum := crc32.NewIEEE()
		n, err := io.Copy(sum, req.Body)
		return testutil.RespondWithText(status, fmt.Sprint(n, sum.Sum32(), err))(req)
	}
}

func TestSpillTo_Upload_IsSentWholeAndLeavesNoFile(t *testing.T) {
	content := testutil.GenerateRandomBytes(33, 12<<20+77)
	expected := fmt.Sprint(len(content), crc32.ChecksumIEEE([]byte(content)), nil)
	for name, test := range map[string]struct {
		dir    string
		option retryhttp.Option
		first  testutil.RoundTripFunc
		status int
	}{
		"a whole upload":      {first: respondWithChecksum(503), status: 200},
		"part of one":         {first: failAfterReading(5 << 20), status: 200},
		"past BufferLimit":    {option: retryhttp.BufferLimit(4 << 20), first: respondWithChecksum(503), status: 503},
		"a missing directory": {dir: "missing", first: respondWithChecksum(503), status: 503},
	} {
		t.Run(name, func(t *testing.T) {
			dir, descriptors := t.TempDir(), countOpenDescriptors()
			assertNoFile := retryhttp.Observe(func(retryhttp.Event) {
				names, _ := os.ReadDir(dir)
				assert.Empty(t, names, "the file has no name, so a crash cannot leave it behind")
			})
			transport := retryhttp.New(testutil.NewScript(test.first, respondWithChecksum(200)), testutil.NoBackoff, retryhttp.SpillTo(filepath.Join(dir, test.dir)), test.option, assertNoFile)
			result := testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, testutil.NewReadOnceBody(content)))
			assert.Equal(t, test.status, result.Code)
			assert.Equal(t, expected, result.Text)
			testutil.WaitUntil(t, "the file is closed", func() bool { return countOpenDescriptors() <= descriptors })
		})
	}
}

func TestSpillTo_LargeBody_IsRetriedInBoundedMemory(t *testing.T) {
	size := getLargeUploadSize()
	var peak atomic.Int64
	server := testutil.HTTP1.StartServer(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		for range 8 {
			_, err := io.CopyN(io.Discard, r.Body, size/8)
			assert.NoError(t, err)
			peak.Store(max(peak.Load(), testutil.MeasureHeap()))
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if n == 1 {
			w.WriteHeader(503)
		}
	})
	before := testutil.MeasureHeap()
	result := testutil.SendRequest(retryhttp.New(server.Base, testutil.NoBackoff, retryhttp.SpillTo(t.TempDir())), testutil.NewRequest(t.Context(), "PUT", server.URL, io.LimitReader(testutil.InfiniteReader{}, size)))
	assert.Equal(t, 200, result.Code)
	t.Logf("heap grew by %d KiB", (peak.Load()-before)>>10)
	assert.Less(t, peak.Load()-before, int64(16<<20))
}

func TestUpload_ConcurrentRecordings_ShareAMemoryLimit(t *testing.T) {
	const size = 8 << 20
	const uploads = 20 // together they exceed the limit by more than half
	var arrived, calls sync.WaitGroup
	arrived.Add(uploads)
	release := make(chan struct{})
	transport := retryhttp.New(testutil.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		n, _ := io.Copy(io.Discard, req.Body)
		assert.EqualValues(t, size, n)
		arrived.Done()
		<-release
		return testutil.RespondWithStatus(200)(req)
	}))
	uploadWithRetry := func(size int64, option retryhttp.Option) (bool, []string) {
		events := new(testutil.EventRecorder)
		req := testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, io.LimitReader(testutil.InfiniteReader{}, size))
		return testutil.SendRequest(retryhttp.New(testutil.NewScript(respondWithChecksum(503), respondWithChecksum(200)), testutil.NoBackoff, option, events.AsOption()), req).Code == 200, events.ListSteps()
	}
	before := testutil.MeasureHeap()
	for range uploads {
		// One at a time, so that the first ones keep their recordings and fill the cap.
		body := &testutil.TrackedBody{Reader: io.LimitReader(testutil.InfiniteReader{}, size)}
		calls.Go(func() {
			assert.Equal(t, 200, testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, body)).Code)
		})
		testutil.WaitUntil(t, "it is sent", func() bool { return body.ByteCount.Load() == size })
	}
	arrived.Wait()
	assert.Less(t, testutil.MeasureHeap()-before, int64(128<<20))

	_, steps := uploadWithRetry(size, nil)
	assert.Equal(t, []string{"stop:body_not_replayable"}, steps)
	small, _ := uploadWithRetry(100_000, nil)
	larger, _ := uploadWithRetry(size, retryhttp.BufferLimit(size+1))
	close(release)
	calls.Wait()
	afterwards, _ := uploadWithRetry(size, nil)
	assert.Equal(t, []bool{true, true, true}, []bool{small, larger, afterwards})
}

func TestUpload_SmallBodyWaitsForARetry_HoldsLittleMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callCount, maxHeapPerCall = 500, 16 << 10
		transport := retryhttp.New(failAfterReading(1000), testutil.UseConstantBackoff(time.Minute), retryhttp.MaxAttempts(2), retryhttp.Budget(false))
		content := strings.Repeat("x", 100)
		heapBefore := testutil.MeasureHeap()
		var calls sync.WaitGroup
		for range callCount {
			calls.Go(func() {
				testutil.SendRequest(transport, testutil.NewRequest(t.Context(), "PUT", testutil.MockURL, testutil.NewReadOnceBody(content)))
			})
		}
		synctest.Wait()
		heapPerCall := (testutil.MeasureHeap() - heapBefore) / callCount
		t.Logf("each waiting call holds %d bytes", heapPerCall)
		assert.Less(t, heapPerCall, int64(maxHeapPerCall))
		calls.Wait()
	})
}
