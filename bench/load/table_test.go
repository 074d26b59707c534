package load_test

import (
	"flag"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/internal/scenario"
)

var chartPath = flag.String("chart", "", "run the whole comparison, and write its chart to this SVG file")

func TestTable_EachLibrary_PrintsFigures(t *testing.T) {
	if *chartPath == "" {
		t.Skip("pass -chart FILE to run the comparison")
	}
	// hedgedhttp keeps workers and timers in package variables, which virtual
	// time cannot hold. So all the hedgers run at once, on the real clock.
	onRealClock := scenario.StatedConditions
	onRealClock.RealClock = true
	var together sync.WaitGroup
	hedging := measure(t, onRealClock.HedgingTable(), hedgers, together.Go)
	together.Wait()
	hedging.print(t)

	runSerially := func(run func()) { run() }
	measure(t, append(scenario.StatedConditions.Table(), scenario.StatedConditions.OverloadTable()...), retriers, runSerially).print(t)
	for name, conditions := range scenario.VariedConditions {
		fmt.Printf("\n%s:\n", name)
		measure(t, conditions.OverloadTable(), retriers[:1], runSerially).print(t)
	}
	require.NoError(t, drawChart(t, *chartPath))
}

type table struct {
	rows      []scenario.Row
	libraries []library
	cells     [][][]scenario.Figure // by row, then by library
}

// measure hands the work of each cell to start.
func measure(t *testing.T, rows []scenario.Row, libraries []library, start func(func())) table {
	cells := make([][][]scenario.Figure, len(rows))
	for r, row := range rows {
		cells[r] = make([][]scenario.Figure, len(libraries))
		for l, lib := range libraries {
			start(func() { cells[r][l] = row.Measure(t, lib.client) })
		}
	}
	return table{rows, libraries, cells}
}

// print writes Markdown. The first library must meet every target.
func (tb table) print(t *testing.T) {
	fmt.Print("\n| Scenario | Target |")
	for _, lib := range tb.libraries {
		fmt.Printf(" %s |", lib.name)
	}
	fmt.Printf("\n|%s\n", strings.Repeat("---|", 2+len(tb.libraries)))
	for r, row := range tb.rows {
		for i, ours := range tb.cells[r][0] {
			assert.True(t, ours.IsMet(), "%s: %+v", row.Name, ours)
			fmt.Printf("| %s: %s | %s |", row.Name, ours.Name, formatTarget(ours))
			for _, cell := range tb.cells[r] {
				fmt.Printf(" %s |", formatValue(cell[i].Value, cell[i].Unit))
			}
			fmt.Println()
		}
	}
}

func formatTarget(f scenario.Figure) string {
	if f.Max > 0 {
		return "≤ " + formatValue(f.Max, f.Unit)
	}
	return "≥ " + formatValue(f.Min, f.Unit)
}

func formatValue(value float64, unit string) string {
	if math.IsInf(value, 1) {
		return "never"
	}
	if value >= 1000 {
		return strconv.FormatFloat(value, 'f', 0, 64) + unit
	}
	return strconv.FormatFloat(value, 'g', 4, 64) + unit
}
