package speed_test

import (
	"io"
	"net/http"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLibrary_EachBodyKind_ReplaysAsListed(t *testing.T) {
	for _, kind := range bodyKinds {
		for _, size := range []int64{100, defaultBufferLimit, defaultBufferLimit + 1} {
			r := row{features: retrying, method: "PUT", body: kind, upload: size}
			p := newPayload(t, kind, size)
			for _, lib := range libraries {
				if !lib.supportsFeatures(retrying) {
					continue
				}
				t.Run(string(kind)+"/"+formatSize(size)+"/"+lib.name, func(t *testing.T) {
					callers, o := r.newCallers(t, lib, p, loopback)
					err := callers[0].call()
					if lib.replays(kind, size) {
						require.NoError(t, err)
						assert.EqualValues(t, 2, o.callerStates[0].attempts.Load())
					} else {
						assert.ErrorContains(t, err, "status 503")
					}
				})
			}
		}
	}
}

func TestHarness_InProcess_AllocatesNothing(t *testing.T) {
	for _, r := range []row{
		{},
		{features: resuming, download: 100_003},
		{method: "PUT", body: getBody, upload: 100_003},
		{method: "PUT", body: readOnce, upload: 100_003},
	} {
		callers, _ := r.newCallers(t, libraries[0], newPayload(t, r.body, r.upload), inProcess)
		var err error
		assert.Zero(t, testing.AllocsPerRun(10, func() { err = callers[0].call() }), "%+v", r)
		require.NoError(t, err)
	}
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A feature that was set up wrongly would look free. So the first attempt is
// made to fail in a way that only the feature recovers from.
func TestLibrary_FirstAttemptFails_FeatureRecovers(t *testing.T) {
	hang := func(_ *origin, req *http.Request) (*http.Response, error) {
		select {
		case <-req.Context().Done():
			return nil, req.Context().Err()
		case <-time.After(2 * unreachedDelay):
			return &http.Response{StatusCode: 404, Body: http.NoBody}, nil
		}
	}
	truncate := func(o *origin, req *http.Request) (*http.Response, error) {
		resp, err := o.RoundTrip(req)
		resp.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
		return resp, err
	}
	for _, c := range []struct {
		name    string
		feature features
		first   func(*origin, *http.Request) (*http.Response, error)
	}{{"timeout", attemptTimeout, hang}, {"hedge", hedging, hang}, {"resume", resuming, truncate}} {
		for _, lib := range libraries[1:] {
			// The pooled goroutines and timers of hedgedhttp cannot enter a bubble.
			if !lib.supportsFeatures(c.feature) || lib.name == "hedgedhttp" {
				continue
			}
			t.Run(c.name+"/"+lib.name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := row{features: c.feature}
					o := newOrigin(&r, 1)
					firstAttempt := make(chan struct{}, 1)
					firstAttempt <- struct{}{}
					transport := lib.build(baseFunc(func(req *http.Request) (*http.Response, error) {
						select {
						case <-firstAttempt:
							return c.first(o, req)
						default:
							return o.RoundTrip(req)
						}
					}), c.feature)
					assert.NoError(t, r.callers(t, new(payload), inProcessURL, 1, transport.RoundTrip)[0].call())
				})
			})
		}
	}
}
