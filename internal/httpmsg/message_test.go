package httpmsg

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHasMediaType_CaseAndParameters_AreIgnored(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]bool{"Text/Event-Stream; charset=utf-8": true, "text/html": false, "": false} {
		assert.Equal(t, expected, IsEventStream(&http.Response{Header: http.Header{"Content-Type": {value}}}), value)
	}
}
