package classify

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMethod_EachKind_IsClassified(t *testing.T) {
	t.Parallel()
	for method, expected := range map[string]struct{ readOnly, idempotent bool }{
		"": {true, true}, "GET": {true, true}, "QUERY": {true, true}, "GET_0RTT": {true, true}, "HEAD_0RTT": {true, true},
		"PUT": {false, true}, "DELETE": {false, true},
		"POST": {}, "PATCH": {}, "get": {},
	} {
		req := &http.Request{Method: method, Header: http.Header{"If-Match": {`"v1"`}}}
		assert.Equal(t, expected.readOnly, IsReadOnly(req), method)
		assert.Equal(t, expected.idempotent, HasIdempotentMethod(req), method)
		assert.Equal(t, !expected.readOnly, IsConditional(req), method)
	}
}

func TestGetIdempotencyKey_BlankKey_IsIgnored(t *testing.T) {
	t.Parallel()
	key, found := GetIdempotencyKey(&http.Request{Header: http.Header{"x-idempotency-key": {` "k"`}, "Idempotency-Key": {" "}}})
	assert.Equal(t, "k", key)
	assert.True(t, found)
	_, found = GetIdempotencyKey(&http.Request{Header: http.Header{"Idempotency-Key": {""}}})
	assert.False(t, found)
}
