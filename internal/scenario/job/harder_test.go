package job_test

import (
	"flag"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/scenario/job"
)

var (
	seedCount = flag.Int("seeds", 2, "how many jobs of each kind to run")
	firstSeed = flag.Int("first-seed", 8, "the seed of the first job")
)

func newDefaultTransport(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base) }

func TestPace_HarderFamilies_MeetTargets(t *testing.T) {
	t.Parallel()
	for _, family := range job.ListHarderFamilies() {
		t.Run(family.Name, func(t *testing.T) {
			t.Parallel()
			var paced, unpaced job.Summary
			for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
				drawn := family.DrawJob(uint64(seed))
				pacedResult, unpacedResult := drawn.Run(t, newPacedTransport), drawn.Run(t, newDefaultTransport)
				paced.AddResult(pacedResult, *seedCount)
				unpaced.AddResult(unpacedResult, *seedCount)
				if pacedResult.Success() < 100 || unpacedResult.Success() < 99 || pacedResult.Time() > 1.3 {
					t.Logf("seed %d, %d workers on %d transports, least %.0fs: Pace %.1f%% in %.2f, default %.1f%%", seed, drawn.Workers, drawn.Transports,
						pacedResult.LeastDuration.Seconds(), pacedResult.Success(), pacedResult.Time(), unpacedResult.Success())
				}
			}
			t.Logf("lost %% (worst), sends, time: Pace %v; default %v", paced, unpaced)
			assert.LessOrEqual(t, paced.WorstLostPercent, family.MaxLostPercent)
			assert.LessOrEqual(t, paced.MeanTime, family.MaxTime)
			if family.MaxDefaultLostPercent > 0 {
				assert.LessOrEqual(t, unpaced.MeanLostPercent, family.MaxDefaultLostPercent)
			}
		})
	}
}
