package families_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"

	"github.com/retryhttp/retryhttp/bench/internal/chart"
	"github.com/retryhttp/retryhttp/internal/scenario/family"
)

const barWidth = 16

// charts holds the file and the metrics of each family that has a chart.
var charts = map[string]struct {
	file    string
	metrics []string
}{
	family.Overload.Name:        {"overload.svg", []string{"all: goodput, % of capacity", "succeed 10 to 20 s later, %"}},
	family.HangingAttempts.Name: {"tail-latency.svg", []string{"flaky and hang: p99 / timeout", "flaky and hang: failed, %"}},
}

// writeChart draws a panel for each metric, with a bar for each client's mean.
func writeChart(t *testing.T, c comparison, columns [][]family.Figure) {
	config, hasChart := charts[c.family.Name]
	if !hasChart || *chartDirectory == "" {
		return
	}
	var panels []*plot.Plot
	for _, metric := range config.metrics {
		panel := chart.NewPlot()
		panel.Title.Text = c.family.Name + ", " + metric
		row := slices.IndexFunc(columns[0], func(f family.Figure) bool { return f.Name == metric })
		var names []string
		for i, client := range slices.Backward(c.clients) {
			bar, err := plotter.NewBarChart(plotter.Values{columns[i][row].Mean}, barWidth)
			require.NoError(t, err)
			bar.Horizontal = true
			bar.XMin = float64(len(names))
			bar.LineStyle.Width = 0
			bar.Color = chart.Colors[min(i, 1)*(len(chart.Colors)-1)]
			panel.Add(bar)
			names = append(names, strings.Trim(client.Name, "`"))
		}
		panel.NominalY(names...)
		panels = append(panels, panel)
	}
	require.NoError(t, chart.WriteSVG(filepath.Join(*chartDirectory, config.file), [][]*plot.Plot{panels}))
}
