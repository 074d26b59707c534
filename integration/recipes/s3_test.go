package recipes_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

var bucket, key = new("bucket"), new("key")

func getObject(t *testing.T, client *s3.Client, byteRange *string) ([]byte, error) {
	out, err := client.GetObject(newFastContext(t), &s3.GetObjectInput{Bucket: bucket, Key: key, Range: byteRange})
	if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	return io.ReadAll(out.Body)
}

// Not parallel, since it counts the allocations of the whole process.
func TestS3LargeUploadIsRetriedInBoundedMemory(t *testing.T) {
	const size = 128 << 20
	file, err := os.Create(filepath.Join(t.TempDir(), "upload"))
	require.NoError(t, err)
	defer file.Close()
	// A hole between two runs of noise is quick to write, and still shows a misplaced byte.
	for _, offset := range []int64{0, size - 1<<20} {
		_, err = io.CopyN(io.NewOffsetWriter(file, offset), rand.NewChaCha8([32]byte{}), 1<<20)
		require.NoError(t, err)
	}
	s := serve(t,
		func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(io.Discard, r.Body, size/2)
			panic(http.ErrAbortHandler)
		},
		func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			s3Error(503, "SlowDown")(w, r)
		},
		signed(func(_ http.ResponseWriter, r *http.Request) {
			sum := sha256.New()
			n, _ := io.Copy(sum, r.Body)
			assert.EqualValues(t, size, n)
			assert.Equal(t, r.Header.Get("X-Amz-Content-Sha256"), hex.EncodeToString(sum.Sum(nil)))
		}))
	client := s3Client(s, recipes.ResumeS3)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = client.PutObject(newFastContext(t), &s3.PutObjectInput{Bucket: bucket, Key: key, Body: file})
	runtime.ReadMemStats(&after)

	require.NoError(t, err)
	assert.Equal(t, 3, s.count())
	allocated := after.TotalAlloc - before.TotalAlloc
	t.Logf("client and server allocated %d KiB", allocated>>10)
	// Under the race detector, sync.Pool drops buffers at random.
	assert.Less(t, allocated, uint64(6<<20))
}

func TestS3CutDownloadFinishes(t *testing.T) {
	content := newRandomBytes(1 << 20)
	whole := object("v1", content)
	s := serve(t, cut(300_000, whole), s3Error(503, "SlowDown"), cut(300_000, whole), whole)

	actual, err := getObject(t, s3Client(s, recipes.ResumeS3), nil)

	require.NoError(t, err, "the SDK verifies the checksum of the joined parts")
	assert.True(t, bytes.Equal(content, actual))
	assert.Equal(t, []string{"", "bytes=294912-", "bytes=294912-", "bytes=589824-"}, s.headers("Range"))
}

func TestS3CutDownloadOfASignedRangeFinishes(t *testing.T) {
	content := newRandomBytes(1 << 20)
	whole := object("v1", content)
	s := serve(t, cut(300_000, whole), whole)

	actual, err := getObject(t, s3Client(s, recipes.ResumeS3), new("bytes=1000-899999"))

	require.NoError(t, err)
	assert.True(t, bytes.Equal(content[1000:900_000], actual))
	assert.Equal(t, []string{"bytes=1000-899999", "bytes=295912-899999", "bytes=1000-899999"}, s.headers("Range"))
}

func TestS3CutDownloadFailsWithoutTheRecipe(t *testing.T) {
	whole := object("v1", newRandomBytes(1<<20))
	s := serve(t, cut(300_000, whole), whole)

	_, err := getObject(t, s3Client(s), nil)

	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, 1, s.count())
}

func TestS3ObjectReplacedDuringADownloadIsNotSpliced(t *testing.T) {
	s := serve(t, cut(400, object("v1", bytes.Repeat([]byte("1"), 1000))), object("v2", bytes.Repeat([]byte("2"), 1000)))

	actual, err := getObject(t, s3Client(s, recipes.ResumeS3), nil)

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, retryhttp.ReasonNotResumable, gaveUp.Reason)
	assert.Equal(t, strings.Repeat("1", 400), string(actual))
	assert.Equal(t, 2, s.count())
}

func TestS3MakesOnlyTheSDKsAttempts(t *testing.T) {
	get := func(t *testing.T, client *s3.Client) error {
		_, err := getObject(t, client, nil)
		return err
	}
	put := func(t *testing.T, client *s3.Client) error {
		_, err := client.PutObject(newFastContext(t), &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader("content")})
		return err
	}
	complete := func(t *testing.T, client *s3.Client) error {
		_, err := client.CompleteMultipartUpload(newFastContext(t), &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: key, UploadId: new("1")})
		return err
	}
	for _, tc := range []struct {
		name, code string
		status     int // zero drops the connection
		call       func(*testing.T, *s3.Client) error
	}{
		{"get, 503", "SlowDown", 503, get},
		{"get, dropped", "", 0, get},
		{"put, 400", "RequestTimeout", 400, put},
		{"put, dropped", "", 0, put},
		{"complete, 200 with an error", "InternalError", 200, complete},
		{"complete, dropped", "", 0, complete},
	} {
		t.Run(tc.name, func(t *testing.T) {
			failure := drop
			if tc.status != 0 {
				failure = s3Error(tc.status, tc.code)
			}
			s := serve(t, failure)

			err := tc.call(t, s3Client(s, recipes.ResumeS3))

			require.Error(t, err)
			assert.Equal(t, sdkAttempts, s.count())
			if tc.status != 0 {
				var typed smithy.APIError
				require.ErrorAs(t, err, &typed)
				assert.Equal(t, tc.code, typed.ErrorCode())
			}
		})
	}
}

func TestS3AboveAPlainRetryingClient(t *testing.T) {
	for name, tc := range map[string]struct {
		failure  http.HandlerFunc
		requests int
	}{
		"an error stops the SDK's loop": {drop, defaultAttempts},
		"a response cannot":             {s3Error(503, "SlowDown"), sdkAttempts * defaultAttempts},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, tc.failure)

			_, err := getObject(t, s3Client(s, func(o *s3.Options) { o.HTTPClient = retryhttp.Wrap(nil) }), nil)

			require.Error(t, err)
			assert.Equal(t, tc.requests, s.count())
		})
	}
}
