package recipes_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/retryhttp/retryhttp/integration/recipes"
)

func TestOnlyASearchIsRepeated(t *testing.T) {
	client := recipes.NewSearchClient(nil)
	for path, expected := range map[string]int{"/books/_search": 200, "/books/_doc": 502} {
		s := serve(t, reply(502, ""), reply(200, ""))

		status, _, err := send(newFastContext(t), client, "POST", s.URL+path, strings.NewReader("{}"))

		require.NoError(t, err)
		assert.Equal(t, expected, status, path)
	}
}
