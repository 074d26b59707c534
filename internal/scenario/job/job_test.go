package job_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

const ms = time.Millisecond

func useBase(base http.RoundTripper) http.RoundTripper { return base }

func TestServer_SimulatedLimits_AdmitWhatTheySay(t *testing.T) {
	for name, c := range map[string]struct {
		server           job.Server
		success          float64
		computeLeastTime time.Duration
	}{
		"window":  {job.Server{Requests: job.Window(20, 10*time.Second)}, 20, 40 * time.Second},
		"bucket":  {job.Server{Requests: job.Bucket(2, 30)}, 30, 35 * time.Second},
		"tokens":  {job.Server{Tokens: job.PerMinute(500)}, 50, time.Minute},
		"at once": {job.Server{MaxConcurrency: 10, Work: time.Second}, 10, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			c.server.RoundTrip = 10 * ms
			actual := job.Job{Calls: 100, Workers: 100, Server: c.server, Tokens: job.Between(10, 10)}.Run(t, useBase)
			assert.Equal(t, c.success, actual.Success())
			assert.Equal(t, 100, actual.Sends)
			assert.InEpsilon(t, c.computeLeastTime.Seconds(), actual.LeastDuration.Seconds(), 0.15)
		})
	}
}
