package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

// An inProcessTransport calls the server with no socket, so that the jobs run in virtual time.
type inProcessTransport struct{ rateLimitedServer }

func (d *inProcessTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func TestRunJob_WithPace_AvoidsMostRejections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		unpaced := runJob(&output, new(inProcessTransport), "http://api.test", false)
		paced := runJob(&output, new(inProcessTransport), "http://api.test", true)

		assert.EqualValues(t, callCount, paced.done.Load())
		assert.Less(t, 2*paced.rejected.Load(), unpaced.rejected.Load())
		assert.Regexp(t, `Pace\(true \) .*200 done, 0 failed, +\d+ rejected,  0 waiting\n$`, output.String())
	})
}
