package load_test

import (
	"image/color"
	"net/http"
	"testing"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/retryhttp/retryhttp/bench/internal/chart"
	"github.com/retryhttp/retryhttp/internal/scenario"
)

const chartSeconds = 70

// drawChart has a column for an outage and one for an overload, and a row for
// the load on the server and one for the calls served.
func drawChart(t *testing.T, path string) error {
	outage := scenario.StatedConditions.OutageScenario()
	outage.Server = scenario.NewOutageServer(30*time.Second, 0)
	overload := scenario.StatedConditions.OverloadScenario(scenario.TimingOut, 1)
	titles := []string{"Outage: down from 10 s to 40 s, 200 calls/s", "Overload: slow from 10 s to 15 s, 800 calls/s"}

	panels := make([][]*plot.Plot, 2)
	for column, s := range []scenario.Scenario{outage, overload} {
		load, served := newPanel("Requests sent per second"), newPanel("Calls served per second")
		load.Title.Text, served.X.Label.Text = titles[column], "Seconds"
		panels[0], panels[1] = append(panels[0], load), append(panels[1], served)
		var ours [2]*plotter.Line
		for i, lib := range retriers[:len(chart.Colors)] {
			sends, successes := countPerSecond(s.Run(t, lib.client))
			lines := [2]*plotter.Line{newLine(sends, i), newLine(successes, i)}
			if column == 0 {
				load.Legend.Add(lib.name, lines[0])
			}
			if i == 0 {
				ours = lines
			} else {
				load.Add(lines[0])
				served.Add(lines[1])
			}
		}
		load.Add(ours[0]) // last, to lie on top
		served.Add(ours[1])
	}

	return chart.WriteSVG(path, panels)
}

func newPanel(label string) *plot.Plot {
	p := chart.NewPlot()
	p.Y.Label.Text, p.Y.Min, p.Legend.Top, p.Legend.Padding = label, 0, true, 3
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)
	var ticks plot.ConstantTicks
	for second := 0; second <= chartSeconds; second += 10 {
		ticks = append(ticks, plot.Tick{Value: float64(second), Label: formatValue(float64(second), "")})
	}
	p.X.Tick.Marker, p.X.Min, p.X.Max = ticks, 0, chartSeconds
	return p
}

func newLine(points plotter.XYs, library int) *plotter.Line {
	width := vg.Length(1.3)
	if library == 0 {
		width = 2.4
	}
	return &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: chart.Colors[library], Width: width}}
}

func countPerSecond(result scenario.Result) (sends, served plotter.XYs) {
	sends, served = make(plotter.XYs, chartSeconds), make(plotter.XYs, chartSeconds)
	for i := range chartSeconds {
		sends[i].X, served[i].X = float64(i)+0.5, float64(i)+0.5
	}
	count := func(series plotter.XYs, at time.Duration) {
		if second := int(at / time.Second); second < chartSeconds {
			series[second].Y++
		}
	}
	for _, send := range result.Sends {
		count(sends, send.At)
	}
	for _, call := range result.Calls {
		if call.Status == http.StatusOK {
			count(served, call.End)
		}
	}
	return sends, served
}
