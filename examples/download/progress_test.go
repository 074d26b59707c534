package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProgressBar_Sizes_DetermineLastLine(t *testing.T) {
	t.Parallel()
	for totalSize, expected := range map[int64]string{
		4096:        "[===============               ]  50%    2.0 KiB, resumes: 0\n",
		1024:        "[==============================] 100%    2.0 KiB, resumes: 0\n",
		unknownSize: "   2.0 KiB, resumes: 0\n",
	} {
		var output strings.Builder
		bar := progressBar{output: &output}
		bar.start(48, totalSize)
		_, _ = bar.Write(make([]byte, 2000))
		bar.finish()
		_, lastLine, _ := strings.CutLast(output.String(), "\r")
		assert.Equal(t, expected, lastLine)
		assert.True(t, strings.HasPrefix(output.String(), "continuing after 48 B\n"))
	}
}
