package writes_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retryhttp/retryhttp/integration/internal/process"
)

func TestMain(m *testing.M) { process.Main(m, serveBackend) }

// writeLog is a file that gains a byte each time that a write is applied. Being a
// file, it outlives a backend that crashes.
type writeLog string

func newWriteLog(t *testing.T) writeLog {
	path := filepath.Join(t.TempDir(), "writes")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return writeLog(path)
}

func (l writeLog) apply() {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	if _, err := file.WriteString("."); err != nil {
		panic(err)
	}
}

func (l writeLog) count(t *testing.T) int {
	entries, err := os.ReadFile(string(l))
	require.NoError(t, err)
	return len(entries)
}

// What a backend speaks, and what it does after it has applied a write.
const (
	speaksHTTP = "http"
	speaksGRPC = "grpc"

	crashes              = "crashes"
	responds             = "answers"
	respondsWithHugeBody = "answers with 5 MiB"
)

const (
	service, method = "shop.Orders", "Place"
	procedure       = "/" + service + "/" + method
)

type message = wrapperspb.StringValue

// serveBackend runs in a process of its own.
func serveBackend(args []string) error {
	addr, orders, protocol, behavior := args[0], writeLog(args[1]), args[2], args[3]
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	place := func() string {
		orders.apply()
		if behavior == crashes {
			_ = listener.Close() // first, so that a proxy which reconnects at once is refused
			os.Exit(1)
		}
		if behavior == respondsWithHugeBody {
			return newHugeBody()
		}
		return "placed"
	}
	if protocol == speaksHTTP {
		return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, place())
		}))
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Methods: []grpc.MethodDesc{{
		MethodName: method,
		Handler: func(any, context.Context, func(any) error, grpc.UnaryServerInterceptor) (any, error) {
			return wrapperspb.String(place()), nil
		},
	}}}, nil)
	return server.Serve(listener)
}

func newHugeBody() string { return string(make([]byte, 5<<20)) }

// deployment is a log of orders, and the backend process, if any, that writes to it.
type deployment struct {
	t      *testing.T
	orders writeLog
	// restartBackend starts the backend if it is not running.
	restartBackend func()
}

func newDeployment(t *testing.T) *deployment {
	return &deployment{t: t, orders: newWriteLog(t), restartBackend: func() {}}
}

// backend sets up the backend process, which revive starts, and returns its address.
func (tr *deployment) backend(protocol, behavior string) string {
	addr := process.FreeAddr(tr.t)
	var running *process.Process
	tr.restartBackend = func() {
		if running != nil {
			if behavior != crashes {
				return
			}
			require.NoError(tr.t, running.Stop(os.Kill))
		}
		running = process.Run(tr.t, process.Self(tr.t, addr, string(tr.orders), protocol, behavior), process.Listening(addr))
	}
	return addr
}

// RoundTrip revives the backend before each attempt, as a supervisor would, so
// that a retry finds it ready to apply the write again.
func (tr *deployment) RoundTrip(req *http.Request) (*http.Response, error) {
	tr.restartBackend()
	return http.DefaultTransport.RoundTrip(req)
}
