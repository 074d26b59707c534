package budget

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retryhttp/retryhttp/internal/hoststate"
)

func runCall(b *Budget, failureCount int) {
	var session Session
	for range failureCount {
		session.RecordSend(b, itemsRequest)
		session.RecordFailure(b, itemsRequest, hoststate.Unavailable, 0)
		session.TryAcquire()
	}
	session.RecordSend(b, itemsRequest)
	session.RecordSuccess(b, itemsRequest)
	session.End()
}

func TestSession_HostRecovers_BudgetBecomesInactive(t *testing.T) {
	t.Parallel()
	var b Budget
	b.Init()
	runCall(&b, 1)
	assert.True(t, b.IsHostFailing())
	assert.False(t, b.IsInUse())
	for range recoverySuccesses {
		runCall(&b, 0)
	}
	assert.False(t, b.active.Load())
	assert.EqualValues(t, initialTokens, b.CountTokens())
}

func BenchmarkSession_FailureThenSuccess(b *testing.B) {
	var budget Budget
	budget.Init()
	for b.Loop() {
		runCall(&budget, 1)
	}
}
