// Package family defines the scenarios in which a client must protect its caller: a dead
// dependency, hanging attempts, overload, bad hosts, bad origins and call chains. Each [Family]
// generates scenarios by seed, and runs them on any transport in virtual time. The library's
// tests and the comparison in bench share it.
package family

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
)

// A Client is a library in one configuration.
type Client struct {
	Name         string
	NewTransport func(base http.RoundTripper) http.RoundTripper
	WrapHandler  func(next http.Handler) http.Handler // optional; only call chains use it
}

// A Family is a generator of scenarios and the metrics taken from them.
type Family struct {
	Name     string
	metrics  []Metric
	variants []string // each seed runs once for each
	run      func(variant string, random generator, client Client) samples
}

// samples holds the values of one scenario by metric name.
type samples map[string]float64

// A Metric is a measured quantity and its targets. A target of zero is not checked.
type Metric struct {
	Name                      string
	MinMean, MaxMean, MaxEach float64
}

// A Figure is a metric over several scenarios.
type Figure struct {
	Metric
	Mean, Worst float64
}

// IsMet reports whether f is within its targets, each widened by the fraction tolerance.
func (f Figure) IsMet(tolerance float64) bool {
	return (f.MinMean == 0 || f.Mean >= f.MinMean*(1-tolerance)) &&
		(f.MaxMean == 0 || f.Mean <= f.MaxMean*(1+tolerance)) &&
		(f.MaxEach == 0 || f.Worst <= f.MaxEach*(1+tolerance))
}

// String returns the mean, and the worst value in parentheses.
func (f Figure) String() string { return fmt.Sprintf("%.3g (%.3g)", f.Mean, f.Worst) }

// Measure runs seedCount seeds from firstSeed. It omits a metric that none of them sampled.
func (f Family) Measure(t *testing.T, client Client, firstSeed, seedCount uint64) (figures []Figure) {
	values := map[string][]float64{}
	for seed := firstSeed; seed < firstSeed+seedCount; seed++ {
		for _, variant := range f.variants {
			for name, value := range f.RunScenario(t, client, variant, seed) {
				values[name] = append(values[name], value)
			}
		}
	}
	for _, metric := range f.metrics {
		sampled := values[metric.Name]
		if len(sampled) == 0 {
			continue
		}
		figure := Figure{Metric: metric, Mean: computeMean(sampled), Worst: slices.Max(sampled)}
		if metric.MinMean > 0 {
			figure.Worst = slices.Min(sampled)
		}
		figures = append(figures, figure)
	}
	return figures
}

// RunScenario runs one scenario, and returns its values by metric name.
func (f Family) RunScenario(t *testing.T, client Client, variant string, seed uint64) (values map[string]float64) {
	synctest.Test(t, func(*testing.T) {
		values = f.run(variant, newGenerator(seed, uint64(crc32.ChecksumIEEE([]byte(variant)))), client)
	})
	return values
}

func computeMean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}
