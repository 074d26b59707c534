package httpmsg

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHashCredentials_SameSender_HasSameHash(t *testing.T) {
	t.Parallel()
	hashHeader := func(name, value string) uint64 {
		return HashCredentials(&http.Request{Header: http.Header{name: {value}}})
	}
	assert.Zero(t, hashHeader("Accept", "*/*"))
	assert.Equal(t, hashHeader("X-Api-Key", "a"), hashHeader("x-api-key", "a"))
	assert.NotEqual(t, hashHeader("X-Api-Key", "a"), hashHeader("X-Api-Key", "b"))
	assert.Equal(t, hashHeader("Authorization", "Credential=a, Signature=1"), hashHeader("Authorization", "Credential=a, Signature=2"))
	assert.NotZero(t, HashCredentials(&http.Request{URL: &url.URL{User: url.User("a")}}))
}
