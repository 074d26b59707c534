package transfers_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

// The registry sends no ETag and no Last-Modified.
func TestLayerIsPulledThroughCuts(t *testing.T) {
	s, content := newStore(t), newRandomBytes(1, 12*mib)
	layer := s.add(content)

	_, err := s.pull(bare(t), cutAt(3*mib).serve(t, s), layer)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF, "the SDK alone")

	// The second cut comes before the bytes already delivered have been fetched again.
	network := cutAt(3*mib, 1*mib, 9*mib)
	actual, err := s.pull(retryhttp.New(bare(t)), network.serve(t, s), layer)

	require.NoError(t, err)
	assert.True(t, bytes.Equal(content, actual))
	assert.Equal(t, 3, network.cuts())
}

// With no validator a download starts again from zero, so it never passes such a cut.
func TestPullThatIsAlwaysCutAtOnePlaceGivesUp(t *testing.T) {
	s, content := newStore(t), newRandomBytes(1, 4*mib)
	layer := s.add(content)
	network := cutAt(slices.Repeat([]int{mib}, 100)...)

	actual, err := s.pull(retryhttp.New(bare(t), quickly), network.serve(t, s), layer)

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.True(t, bytes.HasPrefix(content, actual))
	assert.LessOrEqual(t, network.cuts(), 12)
}

// serveByLink runs a registry that redirects each request for a blob to a signed
// link, on a server behind network. Every link expires at the next cut.
func (s *store) serveByLink(network *connectionBreaker, content []byte, etag string) string {
	storage := network.serve(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(s.t, r.Header.Get("Authorization"), "the registry's password reached the storage server")
		if r.FormValue("signature") != strconv.Itoa(network.cuts()) {
			http.Error(w, "Request has expired", http.StatusForbidden)
			return
		}
		if etag != "" {
			w.Header().Set("ETag", etag)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLoggedIn(r) || !strings.Contains(r.URL.Path, "/blobs/") {
			s.ServeHTTP(w, r)
			return
		}
		http.Redirect(w, r, fmt.Sprintf("http://%s/blob?signature=%d", storage, network.cuts()), http.StatusTemporaryRedirect)
	}))
	s.t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func TestLayerBehindAnExpiringLinkIsPulledThroughCuts(t *testing.T) {
	for name, tc := range map[string]struct {
		etag string
		plan []int
	}{
		// No connection carries the whole layer, so only ranges can finish it.
		"with an ETag":      {`"v1"`, slices.Repeat([]int{mib}, 100)},
		"with no validator": {"", []int{2 * mib, 6 * mib}},
	} {
		t.Run(name, func(t *testing.T) {
			s, content := newStore(t), newRandomBytes(1, 10*mib)
			layer, network := s.add(content), cutAt(tc.plan...)

			actual, err := s.pull(retryhttp.New(bare(t), retryhttp.ResumeWithoutValidator(tc.etag == "")), s.serveByLink(network, content, tc.etag), layer)

			require.NoError(t, err)
			assert.True(t, bytes.Equal(content, actual))
			assert.GreaterOrEqual(t, network.cuts(), 2)
		})
	}
}
