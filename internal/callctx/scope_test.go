package callctx

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestScope_Attempt_IsParentOnlyWhileInFlight(t *testing.T) {
	t.Parallel()
	var attempt Attempt
	ctx := WithAttempt(t.Context(), 3, &attempt)
	parent, _ := GetScope(ctx).GetParentAttempt()
	assert.Nil(t, parent)

	attempt.InFlight.Store(true)
	parent, isDirect := GetScope(ctx).GetParentAttempt()
	assert.Same(t, &attempt, parent)
	assert.True(t, isDirect)

	log := new(WriteLog)
	inner := WithRun(ctx, 1, log)
	parent, isDirect = GetScope(inner).GetParentAttempt()
	assert.Same(t, &attempt, parent)
	assert.False(t, isDirect)
	assert.Same(t, log, GetWriteLog(WithAttempt(inner, 1, new(Attempt))))
	assert.Equal(t, []int{0, 3, 1}, []int{GetScope(t.Context()).Number, GetScope(ctx).Number, GetScope(inner).Number})
}
