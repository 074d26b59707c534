package retryhttp

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func collectItems(l *list[int], from int) (items []int) {
	l.visitOldestFirst(from, func(item int) { items = append(items, item) })
	return items
}

func TestList_Append_LeavesTheOriginalUnchanged(t *testing.T) {
	t.Parallel()
	var empty *list[int]
	shared := empty.appendItem(1).appendItem(2)
	first, second := shared.appendItem(3), shared.appendItem(4)
	assert.Empty(t, collectItems(empty, 0))
	assert.Equal(t, []int{1, 2}, collectItems(shared, 0))
	assert.Equal(t, []int{1, 2, 3}, collectItems(first, 0))
	assert.Equal(t, []int{4, 2, 1}, slices.Collect(second.iterateNewestFirst()))
}

func TestList_SplitAtIndex_GivesPrefixAndRest(t *testing.T) {
	t.Parallel()
	items := (*list[int])(nil).appendItem(1).appendItem(2)
	for _, test := range []struct {
		index                        int
		expectedPrefix, expectedRest []int
	}{{0, nil, []int{1, 2}}, {1, []int{1}, []int{2}}, {2, []int{1, 2}, nil}, {9, []int{1, 2}, nil}} {
		assert.Equal(t, test.expectedPrefix, collectItems(items.getPrefix(test.index), 0))
		assert.Equal(t, test.expectedRest, collectItems(items, test.index))
	}
}
