package scenario

import (
	"net/http"
	"slices"
	"time"
)

// SelectPeriod keeps the calls that began in a span measured from FaultStart, and the
// sends made since its start.
func (r Result) SelectPeriod(from, to time.Duration) Result {
	from, to = FaultStart+from, FaultStart+to
	return Result{
		Calls: slices.DeleteFunc(slices.Clone(r.Calls), func(c Call) bool { return c.Start < from || c.Start >= to }),
		Sends: slices.DeleteFunc(slices.Clone(r.Sends), func(s Send) bool { return s.At < from }),
	}
}

// ComputeSendsPerCall is the load on the server, as a multiple of the callers' own.
func (r Result) ComputeSendsPerCall() float64 { return float64(len(r.Sends)) / float64(len(r.Calls)) }

// ComputePercent is the share of calls that ended with status.
func (r Result) ComputePercent(status int) float64 {
	matching := 0
	for _, c := range r.Calls {
		if c.Status == status {
			matching++
		}
	}
	return 100 * float64(matching) / float64(len(r.Calls))
}

// Success is the share of calls that ended with 200.
func (r Result) Success() float64 { return r.ComputePercent(http.StatusOK) }

// ComputeSuccessWithin is the share of calls that ended with 200 in less than limit.
func (r Result) ComputeSuccessWithin(limit time.Duration) float64 {
	inTime := slices.DeleteFunc(slices.Clone(r.Calls), func(c Call) bool { return c.Status != http.StatusOK || c.End-c.Start >= limit })
	return 100 * float64(len(inTime)) / float64(len(r.Calls))
}

// Latency is the quantile q of the time that calls took.
func (r Result) Latency(q float64) time.Duration {
	latencies := make([]time.Duration, len(r.Calls))
	for i, c := range r.Calls {
		latencies[i] = c.End - c.Start
	}
	slices.Sort(latencies)
	return latencies[int(q*float64(len(latencies)-1))]
}

// CountMaxInFlight is the greatest number of calls under way at once.
func (r Result) CountMaxInFlight() (most int) {
	starts, ends := make([]time.Duration, len(r.Calls)), make([]time.Duration, len(r.Calls))
	for i, c := range r.Calls {
		starts[i], ends[i] = c.Start, c.End
	}
	slices.Sort(starts)
	slices.Sort(ends)
	for i, start := range starts {
		ended, _ := slices.BinarySearch(ends, start)
		most = max(most, i+1-ended)
	}
	return most
}

// FindHealthyTime is the time after FaultStart from which at most 1% of sends fail in
// each second, up to length. It returns length if that never comes.
func (r Result) FindHealthyTime(length time.Duration) time.Duration {
	seconds := make([]struct{ sent, failed int }, length/time.Second)
	for _, s := range r.SelectPeriod(0, length).Sends {
		if i := int((s.At - FaultStart) / time.Second); i < len(seconds) {
			seconds[i].sent++
			if !s.OK {
				seconds[i].failed++
			}
		}
	}
	for i, second := range slices.Backward(seconds) {
		if second.failed*100 > second.sent {
			return time.Duration(i+1) * time.Second
		}
	}
	return 0
}
