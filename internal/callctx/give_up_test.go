package callctx

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGiveUp_RequestReusesContext_DoesNotInheritIt(t *testing.T) {
	t.Parallel()
	resp := &http.Response{Request: new(http.Request)}
	MarkResponse(resp, 6, GiveUp{Retried: true})
	assert.True(t, FindGiveUp(resp).Retried)
	assert.Nil(t, FindGiveUp(&http.Response{Request: new(http.Request).WithContext(resp.Request.Context())}))
}

func TestGiveUpFlag_NestedHandlers_ShareIt(t *testing.T) {
	t.Parallel()
	outer, outerFlag := WithGiveUpFlag(t.Context())
	inner, innerFlag := WithGiveUpFlag(outer)
	SetGiveUpFlag(t.Context())
	assert.False(t, outerFlag.Load())
	SetGiveUpFlag(inner)
	assert.True(t, outerFlag.Load() && innerFlag.Load())
}
