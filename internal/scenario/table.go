package scenario

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"
)

// Conditions vary the table around its stated figures.
type Conditions struct {
	Rate      float64 // of a busy client; a quiet one has a fortieth of it
	RoundTrip time.Duration
	Outage    time.Duration
	Restart   time.Duration // also the slow period of an overload
	Load      float64       // in an overload, as a share of the capacity
	Seed      uint64
	RealClock bool
}

// StatedConditions are the conditions that the targets are quoted at.
var StatedConditions = Conditions{Rate: 200, RoundTrip: 10 * time.Millisecond, Outage: time.Minute, Restart: 5 * time.Second, Load: 0.8}

// VariedConditions are conditions beside the stated ones, at which the targets hold too.
var VariedConditions = map[string]Conditions{
	"busy and far": {Rate: 2000, RoundTrip: 100 * time.Millisecond, Outage: 30 * time.Second, Restart: 5 * time.Second, Load: 0.8, Seed: 1},
	"quieter":      {Rate: 120, RoundTrip: 2 * time.Millisecond, Outage: 45 * time.Second, Restart: 8 * time.Second, Load: 0.7, Seed: 2},
	"fuller":       {Rate: 350, RoundTrip: 35 * time.Millisecond, Outage: 80 * time.Second, Restart: 3 * time.Second, Load: 0.85, Seed: 3},
}

// A Figure is one measurement and the target that it is held to.
type Figure struct {
	Name     string
	Value    float64 // +Inf for never
	Unit     string
	Min, Max float64 // one of them is set
}

// IsMet reports whether the figure is within its target.
func (f Figure) IsMet() bool { return f.Value >= f.Min && (f.Max == 0 || f.Value <= f.Max) }

// A Row is one scenario and the figures taken from it.
type Row struct {
	Name    string
	Measure func(t *testing.T, client Client) []Figure
}

// Table returns the rows for a server with capacity to spare.
func (c Conditions) Table() []Row {
	lowRate := c.Rate / 40
	restart := NewOutageServer(c.Restart, 0)
	rows := []Row{
		c.row(fmt.Sprintf("%v outage, %g/s", seconds(c.Outage), c.Rate), c.OutageScenario(), c.outageFigures),
		c.row(fmt.Sprintf("%v outage, %g/s", seconds(c.Outage), lowRate), Scenario{Server: NewOutageServer(time.Hour, 0), Rate: lowRate, Length: c.Outage},
			func(r Result) []Figure {
				return []Figure{{Name: "sends per call", Value: r.ComputeSendsPerCall(), Max: 1.3}}
			}),
		c.row("Outage, 1 s deadlines", Scenario{Server: NewOutageServer(time.Hour, 0), Rate: c.Rate, Length: c.Outage / 3, Deadline: time.Second},
			func(r Result) []Figure {
				return []Figure{{Name: "callers who get the 503", Value: r.ComputePercent(http.StatusServiceUnavailable), Unit: "%", Min: 99}}
			}),
		c.successRow(fmt.Sprintf("%v restart, %g/s", seconds(c.Restart), c.Rate), Scenario{Server: restart, Rate: c.Rate}, 99.5),
		c.successRow(fmt.Sprintf("%v restart, %g/s", seconds(c.Restart), lowRate), Scenario{Server: restart, Rate: lowRate}, 99.5),
		c.successRow("Restart, 1,000 calls at once", Scenario{Server: restart, Burst: 1000}, 99.5),
		c.successRow("Restart, a lone call", Scenario{Server: restart, Burst: 1}, 99.5),
		c.successRow("Restart, 5% background failures", Scenario{Server: NewOutageServer(c.Restart, 0.05), Rate: c.Rate}, 99),
		c.row("20% random 503s", c.steady(0.2), func(r Result) []Figure {
			// The slowest percent make three round trips.
			limit := 410*time.Millisecond + 3*(c.RoundTrip-StatedConditions.RoundTrip)
			return []Figure{
				{Name: "success", Value: r.Success(), Unit: "%", Min: 99.95},
				{Name: "p99", Value: r.Latency(0.99).Seconds() * 1000, Unit: " ms", Max: limit.Seconds() * 1000},
			}
		}),
		c.successRow("One backend of three dead", c.steady(1.0/3), 99.5),
		c.successRow("One backend of two dead", c.steady(0.5), 95),
	}
	return append(rows, c.newBatchRow(), c.poolRow(), c.deadTenantRow(http.StatusTooManyRequests), c.deadTenantRow(http.StatusServiceUnavailable))
}

// OverloadTable returns the rows for a server that cannot keep up.
func (c Conditions) OverloadTable() (rows []Row) {
	for _, kind := range []Overload{TimingOut, SheddingAfterQueueing, SheddingAtOnce} {
		rows = append(rows, c.overloadRow(kind, 1), c.overloadRow(kind, 100))
	}
	return rows
}

// newBatchRow reports the run with the median time, of three. In about one run in sixty, a call is
// rejected five times in a row, and its backoff adds several seconds.
func (c Conditions) newBatchRow() Row {
	s := Scenario{Server: NewRateLimitedServer(50, 50), Burst: 500, RoundTrip: c.RoundTrip, Seed: c.Seed}
	return Row{"500 calls at once, limit 50/s", func(t *testing.T, client Client) []Figure {
		runs := []Result{s.Run(t, client), s.Run(t, client), s.Run(t, client)}
		slices.SortFunc(runs, func(a, b Result) int { return cmp.Compare(a.Latency(1), b.Latency(1)) })
		median := runs[1]
		return []Figure{
			{Name: "success", Value: min(runs[0].Success(), median.Success(), runs[2].Success()), Unit: "%", Min: 100},
			{Name: "sends", Value: float64(len(median.Sends)), Max: 1150},
			{Name: "time", Value: median.Latency(1).Seconds(), Unit: " s", Max: 13},
		}
	}}
}

// poolRow takes its targets from go-retryablehttp, which loses 16 jobs and
// sends 128 requests into this outage.
func (c Conditions) poolRow() Row {
	const outage = 20 * time.Second
	return c.row("16 workers, 20 s outage", Scenario{Server: NewOutageServer(outage, 0), Workers: 16, Cold: true, Length: outage + time.Second},
		func(r Result) []Figure {
			lost := slices.DeleteFunc(r.Calls, func(c Call) bool { return c.Status == http.StatusOK })
			wasted := slices.DeleteFunc(r.Sends, func(s Send) bool { return s.OK })
			return []Figure{
				{Name: "jobs lost", Value: float64(len(lost)), Max: 16},
				{Name: "sends during it", Value: float64(len(wasted)), Max: 64},
			}
		})
}

func (c Conditions) deadTenantRow(status int) Row {
	tenant := DeadTenant{Reply: Reply{Status: status}, Share: 0.5, Dead: "/t/1/items", Healthy: "/t/%d/items"}
	if status != http.StatusTooManyRequests {
		tenant.Dead, tenant.Healthy = "/users/%x", "/items/%d"
	}
	return c.row(fmt.Sprintf("Half the calls always get %d", status), tenant.ApplyTo(Scenario{Rate: c.Rate, Length: 30 * time.Second}),
		func(r Result) []Figure {
			_, healthy := tenant.SplitCalls(r)
			return []Figure{{Name: "others that succeed in 20 s", Value: healthy.ComputeSuccessWithin(20 * time.Second), Unit: "%", Min: 99}}
		})
}

// HedgingTable returns the rows for a client that hedges.
func (c Conditions) HedgingTable() []Row {
	extra := func(r Result, most float64) Figure {
		return Figure{Name: "extra sends", Value: 100 * (r.ComputeSendsPerCall() - 1), Unit: "%", Max: most}
	}
	tail := func(r Result, most float64) Figure {
		return Figure{Name: "p99", Value: r.Latency(0.99).Seconds() * 1000, Unit: " ms", Max: most}
	}
	return []Row{
		c.row("2% of calls take 1 s", Scenario{Server: NewTailLatencyServer(0.02), Rate: c.Rate, Length: time.Minute},
			func(r Result) []Figure { return []Figure{tail(r, 1000.0/15), extra(r, 8)} }),
		c.row("Every call takes 1 s", Scenario{Server: NewTailLatencyServer(1), Rate: c.Rate, Length: time.Minute},
			func(r Result) []Figure { return []Figure{extra(r, 10.5)} }),
	}
}

func seconds(d time.Duration) string { return fmt.Sprintf("%g s", d.Seconds()) }

func (c Conditions) row(name string, s Scenario, figures func(Result) []Figure) Row {
	s.RoundTrip, s.Seed, s.RealClock = c.RoundTrip, c.Seed, c.RealClock
	return Row{name, func(t *testing.T, client Client) []Figure {
		return figures(s.Run(t, client).SelectPeriod(0, s.Length+1))
	}}
}

func (c Conditions) successRow(name string, s Scenario, formatTarget float64) Row {
	if s.Length == 0 {
		s.Length = c.Restart + 5*time.Second
	}
	return c.row(name, s, func(r Result) []Figure {
		return []Figure{{Name: "success", Value: r.Success(), Unit: "%", Min: formatTarget}}
	})
}

// steady is long enough for 20,000 calls, which a target of 99.95% needs.
func (c Conditions) steady(share float64) Scenario {
	return Scenario{Server: NewFlakyServer(share), Rate: c.Rate, Length: time.Duration(20_000 / c.Rate * float64(time.Second))}
}

// OutageScenario is a busy client whose host stays down.
func (c Conditions) OutageScenario() Scenario {
	return Scenario{Server: NewOutageServer(time.Hour, 0), RoundTrip: c.RoundTrip, Rate: c.Rate, Length: c.Outage, Seed: c.Seed}
}

func (c Conditions) outageFigures(r Result) []Figure {
	return []Figure{
		{Name: "sends per call", Value: r.ComputeSendsPerCall(), Max: 1.05},
		{Name: "most calls open at once", Value: float64(r.CountMaxInFlight()), Max: 16 * c.Rate},
	}
}

// An Overload is how a server that cannot keep up fails.
type Overload string

// The kinds of Overload.
const (
	TimingOut             Overload = "1 s timeouts"
	SheddingAfterQueueing Overload = "503 after queueing"
	SheddingAtOnce        Overload = "503 on arrival"
)

// OverloadScenario is a worker with a capacity of 1,000 requests a second that
// slows down for a period.
func (c Conditions) OverloadScenario(kind Overload, clients int) Scenario {
	s := Scenario{RoundTrip: c.RoundTrip, Rate: 1000 * c.Load, Length: time.Minute, Clients: clients, Seed: c.Seed}
	worker := Worker{Capacity: 1000, SlowPeriod: c.Restart, ShedAtOnce: kind == SheddingAtOnce}
	if kind == TimingOut {
		s.Timeout = time.Second
	} else {
		worker.ShedPast = 200 * time.Millisecond
	}
	s.Server = worker.Server
	return s
}

func (c Conditions) overloadRow(kind Overload, clients int) Row {
	s, name := c.OverloadScenario(kind, clients), fmt.Sprintf("Overload, %s, %d clients", kind, clients)
	if clients == 1 {
		name = fmt.Sprintf("Overload, %s, 1 client", kind)
	}
	return Row{name, func(t *testing.T, client Client) []Figure {
		lag := math.Inf(1)
		if healthy := s.Run(t, client).FindHealthyTime(s.Length); healthy < s.Length {
			lag = max(healthy-s.Run(t, NoRetries).FindHealthyTime(s.Length), 0).Seconds()
		}
		return []Figure{{Name: "healthy later than with no retries", Value: lag, Unit: " s", Max: 15}}
	}}
}
