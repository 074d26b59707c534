package transfers_test

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
)

var login = &authn.Basic{Username: "builder", Password: "not-a-secret"}

// store is go-containerregistry's own registry, behind a login.
type store struct {
	t        *testing.T
	registry http.Handler
	direct   string // an address with no cuts
}

func newStore(t *testing.T) *store {
	s := &store{t: t, registry: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.direct = server.Listener.Addr().String()
	return s
}

// ServeHTTP passes on only whole requests, as a reverse proxy that buffers them
// does. The registry would keep a cut upload, and refuse to start it again.
func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !isLoggedIn(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(401)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.registry.ServeHTTP(w, r)
}

func isLoggedIn(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == login.Username && password == login.Password
}

// options turns the SDK's retries off, so that any recovery is the transport's.
func (s *store) options(transport http.RoundTripper) []remote.Option {
	return []remote.Option{
		remote.WithContext(s.t.Context()),
		remote.WithAuth(login),
		remote.WithTransport(transport),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}),
	}
}

func (s *store) repository(addr string) name.Repository {
	repository, err := name.NewRepository(addr+"/app", name.Insecure)
	require.NoError(s.t, err)
	return repository
}

func (s *store) push(transport http.RoundTripper, addr string, layer v1.Layer) error {
	return remote.WriteLayer(s.repository(addr), layer, s.options(transport)...)
}

// pull returns what it could read of the layer. The SDK checks the digest at the end.
func (s *store) pull(transport http.RoundTripper, addr string, layer v1.Layer) ([]byte, error) {
	digest, err := layer.Digest()
	require.NoError(s.t, err)
	stored, err := remote.Layer(s.repository(addr).Digest(digest.String()), s.options(transport)...)
	require.NoError(s.t, err)
	blob, err := stored.Compressed()
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(blob)
}

// add stores content as a layer.
func (s *store) add(content []byte) v1.Layer {
	layer := static.NewLayer(content, types.OCILayer)
	require.NoError(s.t, s.push(bare(s.t), s.direct, layer))
	return layer
}
