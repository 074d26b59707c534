package budget

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutlier_OneKindOfRequestFails_IsFoundAndCleared(t *testing.T) {
	t.Parallel()
	newKind := func(pathFormat, credential string) func(int) []fingerprint {
		return func(i int) []fingerprint {
			return computeFingerprints(newTestRequest(fmt.Sprintf(pathFormat, i), credential))
		}
	}
	for name, c := range map[string]struct{ failing, healthy func(int) []fingerprint }{
		"a tenant's path": {newKind("/t/1/items/%d", ""), newKind("/t/2/items/%d", "")},
		"an endpoint":     {newKind("/users/%d", ""), newKind("/items/%d", "")},
		"a last segment":  {newKind("/items/%d/thumbnail", ""), newKind("/items/%d/price", "")},
		"a credential":    {newKind("/items/%d", "a"), newKind("/items/%d", "b")},
	} {
		var detector outlierDetector
		for i := range outlierFailures {
			require.Nil(t, detector.findOutlier(c.failing(i)), name)
			detector.recordFailure(startTime, c.failing(i), 1)
			detector.recordSuccess(c.healthy(i))
		}
		assert.NotNil(t, detector.findOutlier(c.failing(9)), name)
		assert.Nil(t, detector.findOutlier(c.healthy(9)), name)
		detector.recordSuccess(c.failing(10))
		assert.Nil(t, detector.findOutlier(c.failing(9)), "%s: one success clears it", name)
	}
}

func TestOutlier_Outage_FindsNoneAndKeepsFewGroups(t *testing.T) {
	t.Parallel()
	var detector outlierDetector
	for i := range 50_000 {
		detector.recordFailure(startTime, computeFingerprints(newTestRequest(fmt.Sprint("/", i, "/item"), fmt.Sprint(i))), 1)
	}
	assert.Nil(t, detector.findOutlier(computeFingerprints(newTestRequest("/1/item", "1"))))
	assert.Less(t, len(detector.groups), 2000)
}

func TestFingerprints_DifferentCredentials_AreDifferentRoutes(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"Authorization", "X-Goog-Api-Key", "Private-Token"} {
		computeRoute := func(credential string) fingerprint {
			req := newTestRequest("/items", "")
			req.Header.Set(name, credential)
			return computeFingerprints(req)[0]
		}
		assert.Equal(t, computeRoute("a, signature=1"), computeRoute("a, signature=2"), name)
		assert.NotEqual(t, computeRoute("a"), computeRoute("b"), name)
	}
}

func TestFingerprints_PathWithoutLeadingSlash_Terminates(t *testing.T) {
	t.Parallel()
	assert.Len(t, computeFingerprints(newTestRequest("items/7", "")), 6)
}
