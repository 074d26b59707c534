package writes_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/internal/process"
)

// post places one order, and returns the final status and body.
func post(t *testing.T, transport http.RoundTripper, addr string) (int, string) {
	client := &http.Client{Transport: transport}
	resp, err := client.Post("http://"+addr+procedure, "application/json", strings.NewReader(`"one book"`))
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

// assertAppliedOnce allows for a handler that is still running after its timeout.
func (tr *deployment) assertAppliedOnce() {
	assert.Eventually(tr.t, func() bool { return tr.orders.count(tr.t) > 0 }, process.Timeout, time.Millisecond)
	assert.Equal(tr.t, 1, tr.orders.count(tr.t), "times applied")
}

func TestWriteThatIsAppliedAndThenFailedIsNotRepeated(t *testing.T) {
	behind := func(front func(*deployment, string) string, protocol, behavior string) func(*deployment) string {
		return func(tr *deployment) string { return front(tr, tr.backend(protocol, behavior)) }
	}
	for name, tc := range map[string]struct {
		start  func(*deployment) string
		status int
		body   string
	}{
		"gin times out":                       {(*deployment).ginTimeout, 408, "Request Timeout"},
		"Echo times out":                      {(*deployment).echoTimeout, 503, "Service Unavailable"},
		"Connect loses its backend":           {behind((*deployment).connectService, speaksHTTP, crashes), 503, "unavailable"},
		"Connect's reply is too large":        {(*deployment).connectReplyLimit, 429, "resource_exhausted"},
		"grpc-gateway loses its backend":      {behind((*deployment).grpcGateway, speaksGRPC, crashes), 503, `"code":14`},
		"grpc-gateway's reply is too large":   {behind((*deployment).grpcGateway, speaksGRPC, respondsWithHugeBody), 429, "larger than max"},
		"Varnish loses its backend":           {behind((*deployment).varnish, speaksHTTP, crashes), 503, "Backend fetch failed"},
		"Varnish with no identifying headers": {behind((*deployment).anonymousVarnish, speaksHTTP, crashes), 503, "Backend fetch failed"},
		"HAProxy loses its backend":           {behind((*deployment).haproxyRetrying, speaksHTTP, crashes), 503, "No server is available"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := newDeployment(t)
			var reasons []retryhttp.Reason
			transport := retryhttp.New(tr, retryhttp.Observe(func(e retryhttp.Event) { reasons = append(reasons, e.Reason) }))

			status, body := post(t, transport, tc.start(tr))

			tr.assertAppliedOnce()
			assert.Equal(t, tc.status, status)
			assert.Contains(t, body, tc.body, "the caller gets the server's own answer")
			assert.Equal(t, []retryhttp.Reason{retryhttp.ReasonNotIdempotent}, reasons)
		})
	}
}

// Connect's client sends protobuf, accepts gzip, and reads the error's body itself.
func TestConnectClientDoesNotRepeatACallWhoseReplyIsTooLarge(t *testing.T) {
	t.Parallel()
	tr := newDeployment(t)
	client := connect.NewClient(connecthttp.NewTransport(retryhttp.Wrap(nil), "http://"+tr.connectReplyLimit()))

	err := client.CallUnary(t.Context(), connectSpec, wrapperspb.String("one book"), new(message))

	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err), err)
	tr.assertAppliedOnce()
}

// Without retry-on, HAProxy answers 503 only if it could not reach a backend.
func TestDeclaredRefusalIsRetried(t *testing.T) {
	t.Parallel()
	tr := newDeployment(t)
	addr := process.HAProxy(t, "mode http\nretries 0\nserver orders "+tr.backend(speaksHTTP, responds))
	startBackendAfterAFailure := retryhttp.Observe(func(retryhttp.Event) { tr.restartBackend() })

	status, body := post(t, retryhttp.New(nil, retryhttp.NotApplied(retryhttp.Status(503)), startBackendAfterAFailure), addr)

	assert.Equal(t, 200, status)
	assert.Equal(t, "placed", body)
	tr.assertAppliedOnce()
}
