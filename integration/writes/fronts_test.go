package writes_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/gin-contrib/timeout"
	"github.com/gin-gonic/gin"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retryhttp/retryhttp/integration/internal/process"
)

// Each function here starts the software that a client talks to, with its
// default error replies, and returns its address.

// handlerTimeout need not be generous: the handlers below always outlast it.
const handlerTimeout = 50 * time.Millisecond

func (tr *deployment) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	tr.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (tr *deployment) ginTimeout() string {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.POST(procedure, timeout.New(timeout.WithTimeout(handlerTimeout)), func(*gin.Context) {
		tr.orders.apply()
		time.Sleep(10 * handlerTimeout)
	})
	return tr.serve(router)
}

func (tr *deployment) echoTimeout() string {
	router := echo.New()
	router.Use(middleware.ContextTimeout(handlerTimeout))
	router.POST(procedure, func(c *echo.Context) error {
		tr.orders.apply()
		<-c.Request().Context().Done()
		return c.Request().Context().Err()
	})
	return tr.serve(router)
}

// connectService calls the backend and passes its error on, as a service does
// with the services behind it.
func (tr *deployment) connectService(backend string) string {
	next := connect.NewClient(connecthttp.NewTransport(http.DefaultClient, "http://"+backend))
	return tr.serveConnect(func(ctx context.Context, order *message) (*message, error) {
		var reply message
		if err := next.CallUnary(ctx, connectSpec, order, &reply); err != nil {
			return nil, connect.NewError(connect.CodeOf(err), err.Error())
		}
		return &reply, nil
	})
}

func (tr *deployment) connectReplyLimit() string {
	return tr.serveConnect(func(context.Context, *message) (*message, error) {
		tr.orders.apply()
		return wrapperspb.String(newHugeBody()), nil
	}, connecthttp.WithSendMaxBytes(1<<10))
}

var connectSpec = connect.Spec{Procedure: procedure}

func (tr *deployment) serveConnect(handle func(context.Context, *message) (*message, error), opts ...connecthttp.Option) string {
	server, mux := connect.NewServer(), http.NewServeMux()
	server.Register(connect.Method{Spec: connectSpec, Handler: func(ctx context.Context, _ connect.Spec, stream connect.ServerStream) error {
		var order message
		if err := stream.Receive(&order); err != nil {
			return err
		}
		reply, err := handle(ctx, &order)
		if err != nil {
			return err
		}
		return stream.Send(reply)
	}})
	connecthttp.Mount(mux, server, opts...)
	return tr.serve(mux)
}

// grpcGateway has the handler that protoc-gen-grpc-gateway generates, in short.
func (tr *deployment) grpcGateway(backend string) string {
	conn, err := grpc.NewClient("passthrough:///"+backend, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(tr.t, err)
	tr.t.Cleanup(func() { _ = conn.Close() })
	mux := runtime.NewServeMux()
	require.NoError(tr.t, mux.HandlePath("POST", procedure, func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
		ctx := runtime.NewServerMetadataContext(r.Context(), runtime.ServerMetadata{})
		decoder, encoder := runtime.MarshalerForRequest(mux, r)
		var order, reply message
		err := decoder.NewDecoder(r.Body).Decode(&order)
		if err == nil {
			err = conn.Invoke(ctx, procedure, &order, &reply)
		}
		if err != nil {
			runtime.HTTPError(ctx, mux, encoder, w, r, err)
			return
		}
		runtime.ForwardResponseMessage(ctx, mux, encoder, w, r, &reply)
	}))
	return tr.serve(mux)
}

func (tr *deployment) varnish(backend string) string { return tr.startVarnish("-b", backend) }

// anonymousVarnish removes the headers that identify it, as Magento's configuration does.
func (tr *deployment) anonymousVarnish(backend string) string {
	host, port, err := net.SplitHostPort(backend)
	require.NoError(tr.t, err)
	path := filepath.Join(tr.t.TempDir(), "default.vcl")
	require.NoError(tr.t, os.WriteFile(path, fmt.Appendf(nil, `vcl 4.1;
backend default { .host = "%s"; .port = "%s"; }
sub vcl_deliver { unset resp.http.Via; unset resp.http.Server; unset resp.http.X-Varnish; }
`, host, port), 0o600))
	return tr.startVarnish("-f", path)
}

func (tr *deployment) startVarnish(backendFlag, backend string) string {
	program, addr := process.Find(tr.t, "varnishd", "varnish"), process.FreeAddr(tr.t)
	process.Run(tr.t, exec.Command(program, "-j", "none", "-F", "-n", tr.t.TempDir(), "-T", "none",
		"-s", "malloc,16m", "-p", "thread_pool_min=10", "-a", addr, backendFlag, backend), process.Listening(addr))
	return addr
}

// haproxyRetrying tries the backend again when it closes without an answer. If
// the backend is down by then, the client gets the 503 for "no server available".
func (tr *deployment) haproxyRetrying(backend string) string {
	return process.HAProxy(tr.t, `
	mode http
	retries 2
	retry-on conn-failure empty-response
	server orders `+backend)
}
