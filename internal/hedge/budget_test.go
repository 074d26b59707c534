package hedge

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBudget_Credit_IsATenthOfCallsWithinBounds(t *testing.T) {
	t.Parallel()
	for callCount, expected := range map[int]int{0: initialCredit / hedgeCost, 29: initialCredit/hedgeCost + 2, 10_000: maxCredit / hedgeCost} {
		var budget Budget
		for range callCount {
			budget.AddCredit()
		}
		hedgeCount := 0
		for budget.TryAcquire() {
			hedgeCount++
		}
		assert.Equal(t, expected, hedgeCount, callCount)
	}
}
