package defaulttransport

import (
	"crypto/tls"
	"net/http"
	"time"
	"unsafe"
)

// settings is a comparable snapshot of the exported fields of an http.Transport.
type settings struct {
	references [9]unsafe.Pointer // the functions and maps
	durations  [4]time.Duration
	sizes      [6]int64
	flags      [3]bool
	tlsConfig  *tls.Config
	http2      *http.HTTP2Config
	protocols  http.Protocols
}

// readSettings does not allocate, as it runs for every request.
func readSettings(t *http.Transport) settings {
	snapshot := settings{
		references: [...]unsafe.Pointer{
			getIdentity(&t.Proxy), getIdentity(&t.OnProxyConnectResponse),
			getIdentity(&t.ProxyConnectHeader), getIdentity(&t.GetProxyConnectHeader),
			getIdentity(&t.DialContext), getIdentity(&t.DialTLSContext), getIdentity(&t.TLSNextProto),
			getIdentity(&t.Dial), getIdentity(&t.DialTLS), //nolint:staticcheck // Deprecated, but net/http still uses them.
		},
		durations: [...]time.Duration{t.TLSHandshakeTimeout, t.IdleConnTimeout, t.ResponseHeaderTimeout, t.ExpectContinueTimeout},
		sizes: [...]int64{
			int64(t.MaxIdleConns), int64(t.MaxIdleConnsPerHost), int64(t.MaxConnsPerHost),
			int64(t.WriteBufferSize), int64(t.ReadBufferSize), t.MaxResponseHeaderBytes,
		},
		flags:     [...]bool{t.DisableKeepAlives, t.DisableCompression, t.ForceAttemptHTTP2},
		tlsConfig: t.TLSClientConfig,
		http2:     t.HTTP2,
	}
	if t.Protocols != nil {
		snapshot.protocols = *t.Protocols
	}
	return snapshot
}

// getIdentity returns the pointer that represents the function or map in field. The
// result is only compared. Package reflect gives the address of a function's code, which
// is the same for two closures such as http.ProxyURL(a) and http.ProxyURL(b).
func getIdentity[FuncOrMap any](field *FuncOrMap) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(field))
}
