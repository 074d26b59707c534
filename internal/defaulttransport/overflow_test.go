package defaulttransport

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShouldOverflow_OnlyFullHTTP1Origin_Overflows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		protocols    []int
		requestCount int64
		expected     bool
	}{
		"HTTP/1, full":        {[]int{1}, maxCoreRequests, true},
		"HTTP/1, not full":    {[]int{1}, maxCoreRequests - 1, false},
		"no response yet":     {nil, 100, false},
		"HTTP/2":              {[]int{2}, 100, false},
		"HTTP/1, then HTTP/2": {[]int{1, 2}, 100, false},
	} {
		table := new(hostLoadTable)
		load := table.getLoad(&url.URL{Scheme: "https", Host: "api.test"})
		for _, protoMajor := range c.protocols {
			load.recordProtocol(protoMajor)
		}
		load.addCoreRequests(c.requestCount)
		assert.Equal(t, c.expected, load.shouldOverflow(), name)

		collision := hostLoad{slot: load.slot, originHash: load.originHash + hostSlotCount}
		assert.False(t, collision.shouldOverflow(), name)
	}
}

func TestOverflow_PoolSizedByProgram_IsAbsent(t *testing.T) {
	t.Parallel()
	for _, original := range []*http.Transport{{MaxConnsPerHost: 4}, {MaxIdleConnsPerHost: 4}, {DisableKeepAlives: true}} {
		assert.Nil(t, New(original).overflow)
	}
	assert.Equal(t, overflowIdleTimeout, New(newFallbackTransport()).overflow.IdleConnTimeout)
}
