package load_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/scenario"
)

var (
	scenarioCount = flag.Uint64("scenarios", 0, "run this many generated scenarios of each kind")
	// The budget was tuned on seeds below 10,000.
	firstSeed = flag.Uint64("seed", 10_000, "the seed of the first scenario")
)

// score counts the scenarios of one library.
type score struct{ spare, overload, never int }

func TestGeneratedScenarios_EachLibrary_PrintsPassRates(t *testing.T) {
	if *scenarioCount == 0 {
		t.Skip("pass -scenarios N to run the generated scenarios")
	}
	libraries, reference := retriers[:4], retriers[1]
	scores := make([]score, len(libraries))
	for seed := *firstSeed; seed < *firstSeed+*scenarioCount; seed++ {
		spare, overload := scenario.GenerateSpareCapacity(seed), scenario.GenerateOverload(seed)
		peer, plain := spare.RunMeasured(t, reference.client), overload.RunMeasured(t, scenario.NoRetries)
		for i, lib := range libraries {
			held := func(w scenario.Generated, v scenario.Check) int {
				if !v.Passed && i == 0 {
					t.Logf("missed: %v: %s", w, v.Detail)
				}
				return count(v.Passed)
			}
			scores[i].spare += held(spare, scenario.CheckSuccessRate(spare.RunMeasured(t, lib.client), peer))
			recovery := overload.CheckRecovery(overload.RunMeasured(t, lib.client), plain)
			scores[i].overload += held(overload, recovery)
			scores[i].never += count(recovery.NeverRecovers)
		}
	}

	percent := func(n int) float64 { return 100 * float64(n) / float64(*scenarioCount) }
	fmt.Print("\n| | Saves as many | Recovers | Never recovers |\n|---|---|---|---|\n")
	for i, s := range scores {
		fmt.Printf("| %s | %.1f%% | %.1f%% | %.1f%% |\n", libraries[i].name, percent(s.spare), percent(s.overload), percent(s.never))
	}
	assert.GreaterOrEqual(t, percent(scores[0].spare), 95.0)
	assert.GreaterOrEqual(t, percent(scores[0].overload), 90.0)
	assert.LessOrEqual(t, percent(scores[0].never), 2.0)
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
