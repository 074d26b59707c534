package hoststate

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewKey_Spellings_AreNormalized(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]Key{
		"http://a.test":             {Scheme: "http", Host: "a.test"},
		"HTTP://A.test/path?q":      {Scheme: "http", Host: "a.test"},
		"http://a.test:80":          {Scheme: "http", Host: "a.test"},
		"http://a.test:":            {Scheme: "http", Host: "a.test"},
		"http://a.test:8080":        {Scheme: "http", Host: "a.test:8080"},
		"http://a.test:443":         {Scheme: "http", Host: "a.test:443"},
		"https://me:pw@a.test:443/": {Scheme: "https", Host: "a.test"},
		"https://a.test:80":         {Scheme: "https", Host: "a.test:80"},
		"http://[::80]":             {Scheme: "http", Host: "[::80]"},
		"http://[::A]:80":           {Scheme: "http", Host: "[::a]"},
	} {
		u, err := url.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, expected, NewKey(u), text)
	}
	assert.Zero(t, NewKey(nil))
}
