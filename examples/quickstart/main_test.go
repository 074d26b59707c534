package main

import (
	"io"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The waits are random, so an Example cannot check this output.
func TestQuickstart_EachCall_EndsAsItsHeadingSays(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	stdout := os.Stdout
	os.Stdout = w
	main()
	os.Stdout = stdout
	require.NoError(t, w.Close())
	printed, err := io.ReadAll(r)
	require.NoError(t, err)

	assert.Equal(t, []string{"result of attempt 3: 200", "result of attempt 3: 200", "result of attempt 1: 502"},
		regexp.MustCompile(`result of attempt \d: \d+`).FindAllString(string(printed), -1))
}
