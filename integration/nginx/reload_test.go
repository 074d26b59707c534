package nginx_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp"
)

// createCertificate gives nginx httptest's certificate, and returns an HTTP/2 client
// that trusts it.
func (n *nginx) createCertificate(t *testing.T) *http.Client {
	donor := httptest.NewUnstartedServer(nil)
	donor.EnableHTTP2 = true
	donor.StartTLS()
	t.Cleanup(donor.Close)
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	n.write(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	n.write(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	return donor.Client()
}

func TestReloadUnderHTTP2Load(t *testing.T) {
	const callers, reloads, maxCalls = 16, 8, 100_000
	n := newNginx(t)
	n.grace = waitTimeout
	var applied, confirmed, workers, results, retries resultCounts
	client := retryhttp.Wrap(n.createCertificate(t), retryhttp.Observe(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventRetry {
			retries.add(e.Request.Method)
		}
	}))
	n.upstream(t, writeLog(&applied))
	n.start(t, `
		server {
			listen {addr} ssl http2;
			ssl_certificate cert.pem;
			ssl_certificate_key key.pem;
			keepalive_requests 1000000;
			add_header Worker $pid;
			location / { proxy_pass http://unix:{prefix}/upstream.sock; }
		}`)
	call := func(kind, method string, body io.Reader) (response, error) {
		actual, err := fetch(client, request(t, method, "https://"+n.addr, body))
		if err != nil {
			results.add("failed " + kind)
			return actual, err
		}
		results.add(kind)
		workers.add(actual.Header.Get("Worker"))
		assert.Equal(t, 2, actual.ProtoMajor)
		return actual, nil
	}

	load, endLoad := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	finish := func() { endLoad(); calls.Wait() }
	defer finish()
	for caller := range callers {
		calls.Go(func() {
			for i := 0; i < maxCalls && load.Err() == nil; i++ {
				_, err := call("GET", "GET", nil)
				assert.NoError(t, err)

				order := fmt.Sprint("order-", caller, "-", i)
				kind, body := "POST", io.Reader(strings.NewReader(order))
				if caller%2 == 0 {
					// With no GetBody, net/http cannot resend a POST by itself.
					kind, body = "streamed POST", struct{ io.Reader }{body}
				}
				if actual, err := call(kind, "POST", body); err == nil {
					assert.Equal(t, order, actual.body)
					confirmed.add(order)
				} else {
					t.Log(kind, err)
				}
			}
		})
	}
	for generation := 1; generation <= reloads+1; generation++ {
		if generation > 1 {
			require.NoError(t, n.master.Signal(syscall.SIGHUP))
		}
		require.Eventually(t, func() bool { return len(workers.all()) >= generation }, waitTimeout, 20*time.Millisecond)
	}
	finish()

	t.Logf("%d reloads: %v, with retries %v", reloads, results.all(), retries.all())
	for order, count := range applied.all() {
		assert.Equal(t, 1, count, order)
	}
	for order := range confirmed.all() {
		assert.Equal(t, 1, applied.of(order), order)
	}
	assert.LessOrEqual(t, results.of("failed POST")+results.of("failed streamed POST"), reloads*callers, "only a POST in flight at a reload may fail")
}
