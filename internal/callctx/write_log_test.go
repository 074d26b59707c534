package callctx

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWriteLog_UnkeyedWrite_CountsUntilRemoved(t *testing.T) {
	outer := new(WriteLog)
	inner := &WriteLog{Outer: outer, Repeatable: true}
	inner.AddWrite(Write{})
	assert.True(t, outer.MayHaveWritten())
	assert.False(t, inner.MayHaveWritten())
	inner.RemoveWrite(Write{})
	assert.False(t, outer.MayHaveWritten())
	assert.True(t, (*WriteLog)(nil).AddWrite(Write{}))
}

func TestWriteLog_LaterRun_RepeatsItsKeysBeforeNewOnes(t *testing.T) {
	l := new(WriteLog)
	assert.True(t, l.AddWrite(Write{"POST /pay", "1"}))
	assert.True(t, l.AddWrite(Write{"POST /rejected", "1"}))
	l.RemoveWrite(Write{"POST /rejected", "1"})
	assert.False(t, l.MayHaveWritten())

	l.StartNextRun()
	assert.False(t, l.AddWrite(Write{"POST /pay", "2"}))
	assert.True(t, l.AddWrite(Write{"POST /rejected", "2"}))
	assert.True(t, l.AddWrite(Write{"POST /pay", "1"}))
	assert.True(t, l.AddWrite(Write{"POST /pay", "2"}), "the run has got further than the last")
}

func TestWriteLog_KeyRemovedAfterItsRun_NeedNotBeRepeated(t *testing.T) {
	l := new(WriteLog)
	l.AddWrite(Write{"POST /pay", "1"})
	l.StartNextRun()
	l.RemoveWrite(Write{"POST /pay", "1"})
	assert.True(t, l.AddWrite(Write{"POST /pay", "2"}))
}

func TestWriteLog_Repeatable_KeepsNothing(t *testing.T) {
	l := &WriteLog{Repeatable: true}
	assert.True(t, l.AddWrite(Write{"POST /pay", "1"}))
	assert.Empty(t, l.keyed)
}
