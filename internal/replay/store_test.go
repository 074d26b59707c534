package replay

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStore_ChunksAreSizedToTheBody(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		size, contentLength int64
		expected            []int
	}{
		"small, with a length":   {100, 100, []int{101}},
		"small, with none":       {100, 0, []int{512}},
		"large, with a length":   {maxChunkSize + 5, maxChunkSize + 5, []int{maxChunkSize, 6}},
		"large, with none":       {40_000, -1, []int{512, 4096, maxChunkSize, maxChunkSize}},
		"longer than its length": {100, 2, []int{3, 512}},
		"a false, huge length":   {100, 1<<63 - 1, []int{maxChunkSize}},
	} {
		s := store{expectedSize: test.contentLength}
		for s.size < test.size {
			s.size += int64(len(s.getFreeSpace(int(test.size - s.size))))
		}
		s.getFreeSpace(1) // for the Read that returns io.EOF
		var sizes []int
		for current := s.head; current != nil; current = current.next {
			sizes = append(sizes, len(current.data))
		}
		assert.Equal(t, test.expected, sizes, name)
	}
}

func TestStore_ReserveMemory_SharesTheProcessLimit(t *testing.T) {
	processMemoryUse.Add(processMemoryLimit - maxChunkSize)
	defer processMemoryUse.Add(maxChunkSize - processMemoryLimit)
	small, first, second := store{size: exemptSize - 1}, store{size: exemptSize}, store{size: exemptSize}

	assert.True(t, first.reserveMemory())
	assert.False(t, second.reserveMemory())
	assert.True(t, small.reserveMemory())
	first.release()
	second.release()
	assert.EqualValues(t, processMemoryLimit-maxChunkSize, processMemoryUse.Load())
}
