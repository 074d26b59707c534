// Package chart writes the plots of the benchmarks page as SVG files.
package chart

import (
	"bytes"
	"image/color"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const width, rowHeight = 900, 220

// Colors can be told apart with any common color blindness. The first is retryhttp's.
var Colors = []color.Color{
	color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}, color.RGBA{230, 159, 0, 255}, color.RGBA{130, 130, 130, 255},
}

// NewPlot returns an empty plot in the charts' font.
func NewPlot() *plot.Plot {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	return plot.New()
}

// WriteSVG draws rows of panels to the file at path.
func WriteSVG(path string, panels [][]*plot.Plot) error {
	svg := vgsvg.New(width, vg.Length(rowHeight*len(panels)))
	page := draw.New(svg)
	page.SetColor(color.White)
	page.Fill(page.Path())
	tiles := draw.Tiles{Rows: len(panels), Cols: len(panels[0]), PadX: 24, PadY: 14, PadLeft: 8, PadRight: 14, PadTop: 8, PadBottom: 8}
	cells := plot.Align(panels, tiles, page)
	for row := range panels {
		for column, panel := range panels[row] {
			panel.Draw(cells[row][column])
		}
	}
	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return err
	}
	// Few readers have Liberation Sans, whose metrics are Arial's.
	return os.WriteFile(path, bytes.ReplaceAll(out.Bytes(), []byte("Liberation Sans"), []byte("Liberation Sans,Arial,sans-serif")), 0o644)
}
