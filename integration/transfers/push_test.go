package transfers_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/stream"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

// A layer is uploaded by PATCH, which is a write. Sending it again is safe,
// because the registry checks the digest before it keeps the layer.
var repeatUploads = retryhttp.When(func(r *http.Request) bool {
	return r.Method == "PATCH" && strings.Contains(r.URL.Path, "/blobs/uploads/")
}, retryhttp.Idempotent(true))

// streamed returns a layer that is compressed as it is sent, and can be read only once.
func streamed(content []byte) v1.Layer {
	return stream.NewLayer(io.NopCloser(bytes.NewReader(content)), stream.WithCompressionLevel(gzip.NoCompression))
}

func TestLayerIsPushedThroughCuts(t *testing.T) {
	s, content := newStore(t), newRandomBytes(1, 12*mib)
	layer, network := static.NewLayer(content, types.OCILayer), cutAt(10*mib, 2*mib)

	require.NoError(t, s.push(retryhttp.New(bare(t), repeatUploads), network.serve(t, s), layer))

	actual, err := s.pull(bare(t), s.direct, layer)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content, actual))
	assert.Equal(t, 2, network.cuts())
}

func TestStreamedLayerIsPushedThroughCutsWithSpillTo(t *testing.T) {
	s, content, dir := newStore(t), newRandomBytes(1, 24*mib), t.TempDir()
	layer, network := streamed(content), cutAt(10*mib, 2*mib, 20*mib)
	transport := retryhttp.New(bare(t), repeatUploads, retryhttp.SpillTo(dir), retryhttp.BufferLimit(1<<30))

	require.NoError(t, s.push(transport, network.serve(t, s), layer))

	blob, err := s.pull(bare(t), s.direct, layer)
	require.NoError(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(blob))
	require.NoError(t, err)
	actual, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content, actual))
	assert.Equal(t, 3, network.cuts())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestCutPushSaysWhyItIsNotRetried(t *testing.T) {
	for reason, option := range map[retryhttp.Reason]retryhttp.Option{
		retryhttp.ReasonNotIdempotent: nil,
		retryhttp.ReasonNotReplayable: repeatUploads, // past 8 MiB, with no SpillTo
	} {
		t.Run(string(reason), func(t *testing.T) {
			s := newStore(t)

			err := s.push(retryhttp.New(bare(t), option), cutAt(10*mib).serve(t, s), streamed(newRandomBytes(1, 12*mib)))

			var gaveUp *retryhttp.Error
			require.ErrorAs(t, err, &gaveUp)
			assert.Equal(t, reason, gaveUp.Reason)
			assert.Equal(t, 1, gaveUp.Attempts)
		})
	}
}
