package job_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

func TestJob_DefaultOptions_Finishes(t *testing.T) {
	for _, row := range job.Table() {
		t.Run(row.Name, func(t *testing.T) {
			actual := row.Run(t, func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base) })
			t.Logf("%.2f%% succeed, %.3f sends a call, time %.3f", actual.Success(), actual.SendsPerCall(), actual.Time())
			assert.GreaterOrEqual(t, actual.Success(), 99.5)
		})
	}
}
