package recipes

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retryhttp/retryhttp"
)

// NewCollector returns a collector for prometheus.MustRegister. It has a series for each
// host with state, so leave those out if you call an unbounded set of hosts.
func NewCollector(transport *retryhttp.Transport) prometheus.Collector {
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		addMetric := func(name, help string, kind prometheus.ValueType, value float64, labels prometheus.Labels) {
			metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("retryhttp_"+name, help, nil, labels), kind, value)
		}
		stats := transport.ReadStats()
		addMetric("retries_total", "Retries sent.", prometheus.CounterValue, float64(stats.RetryCount), nil)
		addMetric("recovered_total", "Calls saved by a retry.", prometheus.CounterValue, float64(stats.RecoveredCount), nil)
		addMetric("give_ups_total", "Calls given up.", prometheus.CounterValue, float64(stats.GiveUpCount), nil)
		for _, host := range stats.Hosts {
			labels := prometheus.Labels{"origin": strings.ToValidUTF8(host.Scheme+"://"+host.Host, "?")}
			addMetric("consecutive_failures", "Failures since the last success.", prometheus.GaugeValue, float64(host.ConsecutiveFailures), labels)
			addMetric("waiting_calls", "Calls waiting to send.", prometheus.GaugeValue, float64(host.WaitingCount), labels)
			addMetric("budget_tokens", "Retries that need no wait.", prometheus.GaugeValue, host.BudgetTokens, labels)
			addMetric("concurrency_limit", "Learned limit, or 0.", prometheus.GaugeValue, host.ConcurrencyLimit, labels)
			addMetric("quota_remaining", "As the server last reported.", prometheus.GaugeValue, host.QuotaRemaining, labels)
		}
	})
}
