package e2e_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/internal/testutil"
)

var (
	differentialSeed  = flag.Uint64("differential.seed", 0, "seed of the first scenario of the differential test")
	differentialCount = flag.Uint64("differential.count", 256, "number of scenarios of the differential test")
)

// TestDifferential_SeededScenarios_AreNoWorseThanBareTransport runs each scenario through the
// bare transport and through ours, and compares the results call by call. Both runs use
// net/http at both ends, on an in-memory network in virtual time.
//
// To replay a failure: go test ./internal/e2e -run Differential -differential.seed=N -differential.count=1
func TestDifferential_SeededScenarios_AreNoWorseThanBareTransport(t *testing.T) {
	var bareSuccessCount, recoveredCount int
	for seed := *differentialSeed; seed < *differentialSeed+*differentialCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			scenario := generateDifferentialScenario(seed)
			bare := scenario.runCalls(t, func(base http.RoundTripper) http.RoundTripper { return base })
			retrying := scenario.runCalls(t, func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base, scenario.listOptions()...) })
			for i := range scenario.calls {
				followsFailure := slices.ContainsFunc(retrying[:i], func(earlier differentialResult) bool { return !earlier.isSuccess() })
				scenario.compareResults(t, i, bare[i], retrying[i], followsFailure)
				if bare[i].isSuccess() {
					bareSuccessCount++
				} else if retrying[i].isSuccess() {
					recoveredCount++
				}
			}
		})
	}
	t.Logf("%d calls succeeded on the bare transport, and retries recovered %d more", bareSuccessCount, recoveredCount)
	if bareSuccessCount+recoveredCount > 100 {
		assert.Greater(t, recoveredCount, bareSuccessCount/10, "the faults must cause failures")
		assert.Greater(t, bareSuccessCount, recoveredCount/2, "enough calls must succeed on both transports")
	}
}

// A differentialResult is what the client and the server observed of one call.
type differentialResult struct {
	testutil.Result
	arrivalCount, appliedCount int
}

func (r differentialResult) isSuccess() bool { return r.Err == nil && r.ReadErr == nil && r.Code < 400 }

// runCalls makes the scenario's calls in order, on a new network.
func (s *differentialScenario) runCalls(t *testing.T, wrapBase func(http.RoundTripper) http.RoundTripper) []differentialResult {
	results := make([]differentialResult, len(s.calls))
	synctest.Test(t, func(t *testing.T) {
		network := newDifferentialNetwork(t, s)
		client := testutil.NewClient(s.above.wrap(wrapBase(s.below.wrap(network.base))))
		for i, call := range s.calls {
			network.prepareConnections(call)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			results[i].Result = testutil.CollectResult(client.Do(s.newRequest(ctx, t, i)))
			cancel()
			time.Sleep(time.Second) // lets abandoned attempts end
		}
		for i := range results {
			results[i].arrivalCount = int(network.arrivalCounts[i].Load())
			results[i].appliedCount = int(network.appliedCounts[i].Load())
		}
	})
	return results
}

func (s *differentialScenario) compareResults(t *testing.T, callIndex int, bare, retrying differentialResult, followsFailure bool) {
	call := s.calls[callIndex]
	description := fmt.Sprintf("%v, call %d: %+v", s, callIndex, call)
	isUnkeyedWrite := (call.method == "POST" || call.method == "PATCH") && !call.hasKey
	if isUnkeyedWrite && !s.hasOption(repeatsWrites) {
		assert.LessOrEqual(t, retrying.appliedCount, 1, "write applied twice: %s", description)
	}
	if retrying.Code == 200 {
		expected := s.getExpectedResponseBody(callIndex)
		assert.True(t, strings.HasPrefix(expected, retrying.Text), "wrong bytes: %s", description)
		assert.True(t, retrying.ReadErr != nil || retrying.Text == expected, "short body with no error: %s", description)
	}
	switch {
	case !bare.isSuccess() && bare.Code != 404:
		return
	case s.hasOption(forbidsResends) && (bare.arrivalCount > 1 || call.fault.affectsIdleConnection()):
		return // the bare transport succeeded only by sending the request again
	case s.hasOption(rejectsCalls) && followsFailure && isRejection(retrying.Err):
		return
	}
	if !assert.NoError(t, errors.Join(retrying.Err, retrying.ReadErr), description) {
		return
	}
	bare.Header.Del("Date")
	retrying.Header.Del("Date")
	assert.Equal(t, bare.Code, retrying.Code, description)
	assert.Equal(t, bare.Header, retrying.Header, description)
	assert.Equal(t, bare.Trailer, retrying.Trailer, description)
	assert.Equal(t, bare.ContentLength, retrying.ContentLength, description)
	assert.Equal(t, bare.Uncompressed, retrying.Uncompressed, description)
	assert.True(t, bare.Text == retrying.Text, "different bodies: %s", description)
}

// isRejection reports whether err is that of a call that a limiter or the circuit breaker did not send.
func isRejection(err error) bool {
	gaveUp, ok := errors.AsType[*retryhttp.Error](err)
	return ok && gaveUp.Attempts == 0
}
