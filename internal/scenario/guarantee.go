package scenario

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

// RunMeasured runs the scenario, and keeps the calls that count: those made from FaultStart
// on, other than to the fast path.
func (g Generated) RunMeasured(t *testing.T, client Client) Result {
	r := g.Run(t, client).SelectPeriod(0, g.Length+1)
	r.Calls = slices.DeleteFunc(r.Calls, func(c Call) bool { return c.Path == fastPath })
	r.Sends = slices.DeleteFunc(r.Sends, func(s Send) bool { return s.Path == fastPath })
	return r
}

// A Check says whether a guarantee held in one scenario.
type Check struct {
	Passed        bool
	NeverRecovers bool // an overloaded server had not recovered by the end
	Detail        string
}

// CheckSuccessRate is the guarantee for a GenerateSpareCapacity: actual saves the calls that peer
// does, to within one point and two calls.
func CheckSuccessRate(actual, peer Result) Check {
	slack := 1 + 100*2/float64(max(len(actual.Calls), 1))
	return Check{
		Passed: len(actual.Calls) == 0 || len(peer.Calls) == 0 || actual.Success() >= peer.Success()-slack,
		Detail: fmt.Sprintf("%.1f%% of %d calls succeed, against %.1f%%", actual.Success(), len(actual.Calls), peer.Success()),
	}
}

// CheckRecovery is the guarantee for an GenerateOverload, where plain comes from a client
// with no retries. Calls succeed again at most 30 s later than they do for
// plain, at most 5 points more of them fail, and in the last 30 s there are at
// most 1.1 sends a call.
func (g Generated) CheckRecovery(actual, plain Result) Check {
	const allowed, ending = 30 * time.Second, 30 * time.Second
	recovered := actual.findRecoveryTime(g.Length)
	lag, lost := recovered-plain.findRecoveryTime(g.Length), plain.Success()-actual.Success()
	last := actual.SelectPeriod(g.Length-ending, g.Length)
	last.Sends = slices.DeleteFunc(last.Sends, func(s Send) bool { return s.At >= FaultStart+g.Length })
	return Check{
		Passed:        lag <= allowed && lost <= 5 && last.ComputeSendsPerCall() <= 1.1,
		NeverRecovers: recovered >= g.Length && lag > 0,
		Detail:        fmt.Sprintf("recovers %v later, %.1f points more fail, %.2f sends a call at the end", lag, lost, last.ComputeSendsPerCall()),
	}
}

// findRecoveryTime is the time after FaultStart from which 99% of the calls begun in
// each 5 s succeed. A call that is saved only after 10 s or more counts as
// failed, so that a queue that outlasts the traffic cannot pass for recovery.
func (r Result) findRecoveryTime(length time.Duration) time.Duration {
	const step, maxLatency = 5 * time.Second, 10 * time.Second
	spans := make([]struct{ begun, failed int }, length/step+1)
	for _, c := range r.Calls {
		span := &spans[(c.Start-FaultStart)/step]
		span.begun++
		if c.Status != http.StatusOK || c.End-c.Start >= maxLatency {
			span.failed++
		}
	}
	for i, span := range slices.Backward(spans) {
		if span.failed*100 > span.begun {
			return time.Duration(i+1) * step
		}
	}
	return 0
}

// PlainBackoff stands in for go-retryablehttp where that is not a dependency:
// five attempts, with waits of 1, 2, 4 and 8 s. A test in bench holds it to the
// real thing.
func PlainBackoff(base http.RoundTripper) http.RoundTripper { return plainBackoff{base} }

type plainBackoff struct{ base http.RoundTripper }

func (p plainBackoff) RoundTrip(req *http.Request) (*http.Response, error) {
	for wait := time.Second; ; wait *= 2 {
		resp, err := p.base.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusOK || wait > 8*time.Second {
			return resp, err
		}
		time.Sleep(wait)
	}
}
