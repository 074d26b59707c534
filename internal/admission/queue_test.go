package admission

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestQueue_RandomOperations_MatchSortedSlice(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	var queue Queue[int]
	var expected []*Waiter[int]
	for step := range 2000 {
		if len(expected) > 0 && random.IntN(5) < 2 {
			index := random.IntN(len(expected))
			expected[index].LeaveQueue()
			require.False(t, expected[index].IsQueued())
			expected = slices.Delete(expected, index, index+1)
		} else {
			waiter := NewWaiter(time.Unix(random.Int64N(50), 0), step)
			index := slices.IndexFunc(append(expected, nil), func(other *Waiter[int]) bool {
				return other == nil || other.EnqueueTime.After(waiter.EnqueueTime)
			})
			require.Equal(t, index, queue.CountOlder(waiter))
			queue.Add(waiter)
			expected = slices.Insert(expected, index, waiter)
		}
		require.Equal(t, len(expected), queue.Len())
		require.True(t, slices.Equal(expected, slices.Collect(queue.All())), "step %d", step)
		if len(expected) > 0 {
			require.Same(t, expected[0], queue.GetOldest())
			require.Same(t, expected[len(expected)-1], queue.GetNewest())
		}
	}
}

func measureDepth(root *Waiter[int]) int {
	if root == nil {
		return 0
	}
	return 1 + max(measureDepth(root.node.older), measureDepth(root.node.newer))
}

func TestQueue_WaitersInOrder_DepthIsLogarithmic(t *testing.T) {
	t.Parallel()
	var queue Queue[int]
	for index := range 50_000 {
		queue.Add(NewWaiter(time.Unix(int64(index), 0), index))
	}
	assert.Less(t, measureDepth(queue.root), 80)
}
