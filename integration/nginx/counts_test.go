package nginx_test

import (
	"maps"
	"sync"

	"github.com/retryhttp/retryhttp"
)

// resultCounts counts names from many goroutines.
type resultCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *resultCounts) add(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = make(map[string]int)
	}
	t.counts[name]++
}

func (t *resultCounts) of(name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[name]
}

func (t *resultCounts) all() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}

// stops counts the reason of each call that the library gives up on.
func (t *resultCounts) stops() retryhttp.Option {
	return retryhttp.Observe(func(e retryhttp.Event) {
		if e.Kind == retryhttp.EventStop {
			t.add(string(e.Reason))
		}
	})
}
