package transfers_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

const account, accountKey = "archive", "not-a-secret"

// sharedKey returns the Authorization header that Azure expects of a GET with no
// query. The signature covers Range and the conditions even when they are absent,
// so adding one to a signed request breaks it.
func sharedKey(r *http.Request) string {
	lines := []string{r.Method}
	for _, name := range []string{
		"Content-Encoding", "Content-Language", "Content-Length", "Content-MD5", "Content-Type", "Date",
		"If-Modified-Since", "If-Match", "If-None-Match", "If-Unmodified-Since", "Range",
	} {
		lines = append(lines, r.Header.Get(name))
	}
	var own []string
	for name, values := range r.Header {
		if name = strings.ToLower(name); strings.HasPrefix(name, "x-ms-") {
			own = append(own, name+":"+strings.Join(values, ","))
		}
	}
	slices.Sort(own)
	lines = append(append(lines, own...), "/"+account+r.URL.EscapedPath())

	mac := hmac.New(sha256.New, []byte(accountKey))
	mac.Write([]byte(strings.Join(lines, "\n")))
	return "SharedKey " + account + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// blobServer serves one blob to requests that are correctly signed.
type blobServer struct {
	current  func() (content []byte, etag string)
	requests atomic.Int32
}

func serving(content []byte) *blobServer {
	return &blobServer{current: func() ([]byte, string) { return content, `"0x1"` }}
}

func (s *blobServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if r.Header.Get("Authorization") != sharedKey(r) {
		w.Header().Set("x-ms-error-code", "AuthenticationFailed")
		w.WriteHeader(403)
		return
	}
	if own := r.Header.Get("x-ms-range"); own != "" {
		r.Header.Set("Range", own) // It wins over Range.
	}
	r.Header.Del("If-Range") // The Blob service does not have it.
	content, etag := s.current()
	w.Header().Set("ETag", etag)
	http.ServeContent(w, r, "", time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC), bytes.NewReader(content))
}

// blobClient turns the SDK's retries off, so that any recovery is the transport's.
func blobClient(t *testing.T, transport http.RoundTripper, addr, key string) *blob.Client {
	credential, err := blob.NewSharedKeyCredential(account, base64.StdEncoding.EncodeToString([]byte(key)))
	require.NoError(t, err)
	client, err := blob.NewClientWithSharedKeyCredential("http://"+addr+"/"+account+"/backups/monday", credential,
		&blob.ClientOptions{ClientOptions: azcore.ClientOptions{
			Transport: &http.Client{Transport: transport},
			Retry:     policy.RetryOptions{MaxRetries: -1},
		}})
	require.NoError(t, err)
	return client
}

// download reads the plain body, and not the SDK's own resuming reader.
func download(t *testing.T, client *blob.Client, options *blob.DownloadStreamOptions) ([]byte, error) {
	resp, err := client.DownloadStream(t.Context(), options)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

func TestSignedBlobIsDownloadedThroughCuts(t *testing.T) {
	content := newRandomBytes(1, 12*mib)
	unless := func(etag azcore.ETag) *blob.DownloadStreamOptions {
		conditions := &blob.ModifiedAccessConditions{IfNoneMatch: &etag}
		return &blob.DownloadStreamOptions{AccessConditions: &blob.AccessConditions{ModifiedAccessConditions: conditions}}
	}
	for name, tc := range map[string]struct {
		options  *blob.DownloadStreamOptions
		expected []byte
	}{
		"whole":       {nil, content},
		"conditional": {unless(`"0x0"`), content},
		"one range":   {&blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: mib, Count: 9 * mib}}, content[mib : 10*mib]},
	} {
		t.Run(name, func(t *testing.T) {
			server := serving(content)
			_, err := download(t, blobClient(t, bare(t), cutAt(2*mib).serve(t, server), accountKey), tc.options)
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "the SDK alone")

			network := cutAt(2*mib, 1*mib, 7*mib)
			actual, err := download(t, blobClient(t, retryhttp.New(bare(t)), network.serve(t, server), accountKey), tc.options)

			require.NoError(t, err)
			assert.True(t, bytes.Equal(tc.expected, actual))
			assert.Equal(t, 3, network.cuts())
		})
	}
}

func TestBlobReplacedDuringADownloadIsNotSpliced(t *testing.T) {
	versions, network := [][]byte{newRandomBytes(1, 4*mib), newRandomBytes(2, 4*mib)}, cutAt(2*mib)
	server := &blobServer{current: func() ([]byte, string) {
		version := network.cuts()
		return versions[version], fmt.Sprintf(`"0x%d"`, version)
	}}

	actual, err := download(t, blobClient(t, retryhttp.New(bare(t)), network.serve(t, server), accountKey), nil)

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, retryhttp.ReasonNotResumable, gaveUp.Reason)
	assert.True(t, bytes.HasPrefix(versions[0], actual))
}

func TestWrongKeyIsRefusedOnce(t *testing.T) {
	server := serving(newRandomBytes(1, 100))

	_, err := download(t, blobClient(t, retryhttp.New(bare(t)), cutAt().serve(t, server), "wrong"), nil)

	assert.ErrorContains(t, err, "AuthenticationFailed")
	assert.EqualValues(t, 1, server.requests.Load())
}
