package retryhttp

import (
	"cmp"
	"net/http"
	"sync/atomic"

	"github.com/retryhttp/retryhttp/internal/defaulttransport"
	"github.com/retryhttp/retryhttp/internal/ratelimit"
	"github.com/retryhttp/retryhttp/internal/resume"
)

// Transport is an [http.RoundTripper] that retries. Make one with [New] and share it: it
// is safe for concurrent use, and it remembers the state of each host. It has no goroutine
// at rest and nothing to close. The zero Transport works as New(nil).
type Transport struct {
	base   http.RoundTripper // nil means the default; see resolveBase
	policy *policy           // nil means defaultPolicy
	// newFetcher is bindFetcher(policy). Binding it for each response would allocate.
	newFetcher resume.NewFetcherFunc

	hosts      hostRegistry
	rateLimits ratelimit.Registry
	counters   counters

	closingIdle atomic.Bool // CloseIdleConnections is running
}

// New returns a Transport that sends each attempt through base.
//
// A nil base means the settings of [http.DefaultTransport], with a pool that can serve
// bursts and with HTTP/2 health pings, shared by all such Transports. If
// http.DefaultTransport has been replaced, as httpmock does, the replacement is used instead.
func New(base http.RoundTripper, opts ...Option) *Transport {
	t := &Transport{base: base, policy: defaultPolicy.derivePolicy(opts)}
	t.newFetcher = t.bindFetcher(t.policy)
	return t
}

// Wrap returns a copy of c that retries, with the same jar, timeout and
// redirect rule. The timeout covers all attempts. A nil c means a zero client.
func Wrap(c *http.Client, opts ...Option) *http.Client {
	var wrapped http.Client
	if c != nil {
		wrapped = *c
	}
	wrapped.Transport = New(wrapped.Transport, opts...)
	return &wrapped
}

// RoundTrip sends req until it succeeds or the policy says to stop. On giving up it
// returns the last response, readable, with a nil error. If there is none, or the
// request was canceled, it returns an error; see [Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	var c call // a composite literal would be built elsewhere and copied
	c.transport = t
	c.req = req
	c.nesting = t.findNesting(req)
	c.policy = t.resolvePolicy(req, &c.nesting)
	defer c.releaseResources()

	var result attemptResult
	stop := c.beginCall()
	if stop == nil {
		stop = c.runAttempts(&result)
	}
	if stop != nil {
		return c.finishFailure(&result, *stop)
	}
	return c.finishSuccess(&result), nil
}

// CloseIdleConnections closes the idle connections of the base, if it can.
func (t *Transport) CloseIdleConnections() {
	// A replaced http.DefaultTransport may call back here; see resolveBase.
	reentered := t.closingIdle.Swap(true)
	defer t.closingIdle.Store(false)
	base, _ := t.resolveBase(reentered)
	if closer, ok := base.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

// Unwrap returns the transport that attempts are sent through now.
func (t *Transport) Unwrap() http.RoundTripper {
	base, _ := t.resolveBase(false)
	return defaulttransport.Unwrap(base)
}

// getPolicy returns the policy that the transport's own options define.
func (t *Transport) getPolicy() *policy { return cmp.Or(t.policy, defaultPolicy) }

// resolveBase picks the base for one call.
//
// A replaced http.DefaultTransport may itself contain a Transport with a nil base, and the
// two would call each other without end. So isReplacement reports that the base is such a
// replacement, and a call that is already inside one gets the shared default transport.
func (t *Transport) resolveBase(insideDefault bool) (base http.RoundTripper, isReplacement bool) {
	if t.base != nil {
		return t.base, false
	}
	switch replacement := http.DefaultTransport.(type) {
	case nil:
	case *http.Transport:
		if replacement != defaulttransport.Original {
			return replacement, false
		}
	default:
		retrying, isRetrying := replacement.(*Transport)
		if !insideDefault && (!isRetrying || retrying.base != nil) {
			return replacement, true
		}
	}
	return defaulttransport.GetShared(), false
}
