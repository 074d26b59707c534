package sql_test

import (
	"bytes"
	"sync/atomic"

	"github.com/retryhttp/retryhttp/integration/internal/relay"
)

// A fault is what a proxy does, once, to the first message that ends in a word.
type fault struct {
	word string
	// deliver passes the message on, and cuts the connection once the server has
	// replied. Otherwise it is cut at once.
	deliver bool
	// beforeCut, if set, runs while the reply is held back.
	beforeCut func()
}

// viaProxy sends the fixture's transactions through a proxy with the fault.
func (f *fixture) viaProxy(fault fault) (dsn string) {
	var wasInjected atomic.Bool
	addr := relay.Start(f.t, f.server.addr, func() (requests, replies relay.Filter) {
		var isFaulty atomic.Bool
		requests = func(data []byte) int {
			text := bytes.ToLower(bytes.TrimRight(data, "\x00"))
			if bytes.HasSuffix(text, []byte(fault.word)) && !wasInjected.Swap(true) {
				isFaulty.Store(true)
				if !fault.deliver {
					return 0
				}
			}
			return len(data)
		}
		replies = func(data []byte) int {
			if !isFaulty.Load() {
				return len(data)
			}
			if fault.beforeCut != nil {
				fault.beforeCut()
			}
			return 0
		}
		return requests, replies
	})
	dsn = f.server.dsn(addr, password, f.schema)
	f.transact = f.open(f.t, dsn)
	return dsn
}
