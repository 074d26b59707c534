package scenario_test

import (
	"flag"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario"
)

func newDefaultTransport(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base) }

var isFullRun = flag.Bool("full", false, "also run the largest loads, and more generated scenarios")

const ms = time.Millisecond

func TestTable_DefaultOptions_MeetEveryTarget(t *testing.T) {
	t.Run("stated", func(t *testing.T) { assertTargets(t, scenario.StatedConditions.Table(), newDefaultTransport) })
	if !*isFullRun {
		return
	}
	t.Run("overload", func(t *testing.T) { assertTargets(t, scenario.StatedConditions.OverloadTable(), newDefaultTransport) })
	// The generated scenarios vary the overloads, and so does bench.
	for name, conditions := range scenario.VariedConditions {
		t.Run(name, func(t *testing.T) { assertTargets(t, conditions.Table(), newDefaultTransport) })
	}
}

func TestHedgingTable_HedgeOptions_MeetEveryTarget(t *testing.T) {
	for name, hedge := range map[string]retryhttp.Option{
		"fixed": retryhttp.HedgeAfter(20 * ms), "learned": retryhttp.HedgeAtQuantile(0.95),
	} {
		t.Run(name, func(t *testing.T) {
			assertTargets(t, scenario.StatedConditions.HedgingTable(), func(base http.RoundTripper) http.RoundTripper {
				return retryhttp.New(base, hedge)
			})
		})
	}
}

func assertTargets(t *testing.T, rows []scenario.Row, client scenario.Client) {
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			t.Parallel()
			for _, figure := range row.Measure(t, client) {
				t.Logf("%s: %.5g%s", figure.Name, figure.Value, figure.Unit)
				assert.True(t, figure.IsMet(), "%+v", figure)
			}
		})
	}
}
