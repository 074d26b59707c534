package main

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	// barWidth keeps the whole line within 80 columns.
	barWidth = 30
	// redrawInterval keeps a fast download from flooding the terminal.
	redrawInterval = 100 * time.Millisecond
)

// progressBar counts the bytes written to it, and redraws one line of a terminal.
type progressBar struct {
	output      io.Writer
	size        int64
	totalSize   int64 // or unknownSize
	resumeCount int
	drawnAt     time.Time // zero before start
}

// start draws the bar for a file of totalSize bytes, of which savedSize are already on disk.
func (b *progressBar) start(savedSize, totalSize int64) {
	b.size = savedSize
	b.totalSize = totalSize
	if savedSize > 0 {
		fmt.Fprintf(b.output, "continuing after %s\n", formatSize(savedSize))
	}
	b.drawLine()
}

// Write counts the bytes of p.
func (b *progressBar) Write(p []byte) (int, error) {
	b.size += int64(len(p))
	if time.Since(b.drawnAt) >= redrawInterval {
		b.drawLine()
	}
	return len(p), nil
}

// finish draws the final state and ends the line, if the bar was started.
func (b *progressBar) finish() {
	if !b.drawnAt.IsZero() {
		b.drawLine()
		fmt.Fprintln(b.output)
	}
}

func (b *progressBar) drawLine() {
	b.drawnAt = time.Now()
	bar := ""
	if b.totalSize > 0 {
		fraction := min(float64(b.size)/float64(b.totalSize), 1)
		bar = fmt.Sprintf("[%-*s] %3d%% ", barWidth, strings.Repeat("=", int(fraction*barWidth)), int(fraction*100))
	}
	fmt.Fprintf(b.output, "\r%s%10s, resumes: %d", bar, formatSize(b.size), b.resumeCount)
}

func formatSize(byteCount int64) string {
	switch {
	case byteCount >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(byteCount)/(1<<20))
	case byteCount >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(byteCount)/(1<<10))
	default:
		return fmt.Sprintf("%d B", byteCount)
	}
}
