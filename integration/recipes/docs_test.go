package recipes_test

import (
	"testing"

	"github.com/retryhttp/retryhttp/integration/internal/snippet"
)

func TestPagesQuoteEveryRecipeExactly(t *testing.T) {
	snippet.AssertQuoted(t, "sdks.md", "middleware.md", "rpc-and-proxies.md", "observability.md")
}
