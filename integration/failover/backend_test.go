package failover_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/internal/process"
)

func TestMain(m *testing.M) { process.Main(m, serveBackend) }

// A backend records every POST, and then behaves in one of these ways.
const (
	healthy = "healthy"
	broken  = "broken" // answers 500
	silent  = "silent" // never answers
)

// file is what every backend serves at /file. It is too big for a socket's buffers.
func file() []byte {
	content := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

// serveBackend runs in a process of its own.
func serveBackend(args []string) error {
	addr, logPath, health := args[0], args[1], args[2]
	writeLog, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: addr, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if order, err := io.ReadAll(r.Body); err == nil && r.Method == "POST" {
			fmt.Fprintf(writeLog, "%s\n", order)
		}
		w.Header().Set("Served-By", addr)
		w.Header().Set("Host-Seen", r.Host)
		switch {
		case health == broken:
			w.WriteHeader(500)
		case health == silent:
			<-r.Context().Done()
		case r.URL.Path == "/file":
			if etag := r.FormValue("etag"); etag != "" {
				w.Header().Set("ETag", `"`+etag+`"`)
			}
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file()))
		}
	})
	return server.ListenAndServe()
}

// fleet is a set of backend processes that share one log of POSTs.
type fleet struct {
	t        *testing.T
	writeLog string
	addrs    []string
	running  []*process.Process
}

// startFleet starts one backend for each health given.
func startFleet(t *testing.T, healths ...string) *fleet {
	f := &fleet{t: t, writeLog: filepath.Join(t.TempDir(), "writes"), running: make([]*process.Process, len(healths))}
	require.NoError(t, os.WriteFile(f.writeLog, nil, 0o600))
	for i, health := range healths {
		f.addrs = append(f.addrs, process.FreeAddr(t))
		f.start(i, health)
	}
	return f
}

func (f *fleet) start(i int, health string) {
	f.running[i] = process.Run(f.t, process.Self(f.t, f.addrs[i], f.writeLog, health), process.Listening(f.addrs[i]))
}

func (f *fleet) kill(i int) { require.NoError(f.t, f.running[i].Stop(os.Kill)) }

func (f *fleet) origins() (origins []string) {
	for _, addr := range f.addrs {
		origins = append(origins, "http://"+addr)
	}
	return origins
}

// applied returns how many times each order has been applied, by any backend.
func (f *fleet) applied() map[string]int {
	writeLog, err := os.ReadFile(f.writeLog)
	require.NoError(f.t, err)
	counts := make(map[string]int)
	for order := range strings.FieldsSeq(string(writeLog)) {
		counts[order]++
	}
	return counts
}
