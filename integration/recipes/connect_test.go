package recipes_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retryhttp/retryhttp/integration/recipes"
)

const procedure = "/test.v1.EchoService/Echo"

type message = wrapperspb.StringValue

var (
	unarySpec      = connect.Spec{Procedure: procedure}
	idempotentSpec = connect.Spec{Procedure: procedure, IdempotencyLevel: connect.IdempotencyIdempotent}
	streamSpec     = connect.Spec{Procedure: procedure, StreamType: connect.StreamTypeBidi}
)

func newConnectHandler(spec connect.Spec, handler connect.ServerFunc) http.HandlerFunc {
	server, mux := connect.NewServer(), http.NewServeMux()
	server.Register(connect.Method{Spec: spec, Handler: handler})
	connecthttp.Mount(mux, server)
	return mux.ServeHTTP
}

func echoMessages(_ context.Context, spec connect.Spec, stream connect.ServerStream) error {
	for {
		var m message
		if err := stream.Receive(&m); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(&m); err != nil || spec.StreamType == connect.StreamTypeUnary {
			return err
		}
	}
}

var echoUnary, echoStream = newConnectHandler(unarySpec, echoMessages), newConnectHandler(streamSpec, echoMessages)

func failUnary(code connect.Code) http.HandlerFunc {
	return newConnectHandler(unarySpec, func(context.Context, connect.Spec, connect.ServerStream) error {
		return connect.NewError(code, "the reason")
	})
}

func openStream(t *testing.T, s *server) connect.ClientStream {
	stream, err := recipes.Connect(s.Client(), s.URL).CallClientStream(newFastContext(t), streamSpec)
	require.NoError(t, err)
	return stream
}

// rejectAfterBytes turns the request away after its first n bytes, as a busy server may.
func rejectAfterBytes(n int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, n)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(503)
	}
}

func TestConnectIdempotentUnaryGetsThrough(t *testing.T) {
	// Connect's GetBody rewinds one shared reader, which a refused upload may still be reading.
	text := strings.Repeat("0123456789", 200_000)
	s := serveHTTP2(t, failUnary(connect.CodeUnavailable), failUnary(connect.CodeResourceExhausted), rejectAfterBytes(1000), rejectAfterBytes(0), echoUnary)

	var resp message
	err := recipes.Connect(s.Client(), s.URL).CallUnary(newFastContext(t), idempotentSpec, wrapperspb.String(text), &resp)

	require.NoError(t, err)
	assert.True(t, resp.GetValue() == text)
	assert.Equal(t, 5, s.count())
}

func TestConnectUnaryGivesUpWithItsOwnError(t *testing.T) {
	for _, tc := range []struct {
		name     string
		code     connect.Code
		spec     connect.Spec
		opts     []connecthttp.Option
		requests int
	}{
		{"unavailable", connect.CodeUnavailable, unarySpec, nil, 1},
		{"resource exhausted", connect.CodeResourceExhausted, unarySpec, nil, 1},
		{"unavailable, idempotent", connect.CodeUnavailable, idempotentSpec, nil, defaultAttempts},
		{"internal", connect.CodeInternal, unarySpec, nil, 1},
		{"internal, idempotent", connect.CodeInternal, idempotentSpec, nil, defaultAttempts},
		{"not found, idempotent", connect.CodeNotFound, idempotentSpec, nil, 1},
		{"unavailable inside a gRPC 200", connect.CodeUnavailable, unarySpec, []connecthttp.Option{connecthttp.WithGRPC()}, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := serveHTTP2(t, failUnary(tc.code))

			err := recipes.Connect(s.Client(), s.URL, tc.opts...).CallUnary(newFastContext(t), tc.spec, wrapperspb.String("ping"), new(message))

			var typed *connect.Error
			require.ErrorAs(t, err, &typed)
			assert.Equal(t, tc.code, typed.Code())
			assert.Equal(t, "the reason", typed.Message())
			assert.Equal(t, tc.requests, s.count())
		})
	}
}

func TestConnectTwoWayStream(t *testing.T) {
	for name, replies := range map[string][]http.HandlerFunc{
		"accepted at once":            {echoStream},
		"refused with a message sent": {rejectAfterBytes(0), rejectAfterBytes(8), echoStream},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveHTTP2(t, replies...)
			stream := openStream(t, s)
			defer func() { assert.NoError(t, stream.Close()) }()

			for _, text := range []string{"one", "two", "three"} {
				require.NoError(t, stream.Send(wrapperspb.String(text)))
				var echo message
				require.NoError(t, stream.Receive(&echo))
				assert.Equal(t, text, echo.GetValue())
			}
			require.NoError(t, stream.CloseSend())

			err := stream.Receive(new(message))
			require.ErrorIs(t, err, io.EOF)
			assert.Equal(t, len(replies), s.count())
		})
	}
}

func TestConnectStreamThatIsAlwaysRefusedEnds(t *testing.T) {
	s := serveHTTP2(t, rejectAfterBytes(0))
	stream := openStream(t, s)

	_ = stream.Send(wrapperspb.String("one")) // Receive reports the outcome
	err := stream.Receive(new(message))

	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err))
	assert.ErrorIs(t, stream.Send(wrapperspb.String("two")), io.EOF)
	assert.NoError(t, stream.Close())
	assert.Equal(t, defaultAttempts, s.count())
}
