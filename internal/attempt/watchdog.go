package attempt

import (
	"sync"
	"time"
)

// A watchdog calls a function if it is not restarted or paused within its timeout.
// It is safe for concurrent use. A nil watchdog never expires.
type watchdog struct {
	timeout  time.Duration
	onExpiry func()

	mu      sync.Mutex
	timer   *time.Timer // nil until the first restart
	running bool
	expired bool
	stopped bool
}

// newWatchdog returns a paused watchdog.
func newWatchdog(timeout time.Duration, onExpiry func()) *watchdog {
	return &watchdog{timeout: timeout, onExpiry: onExpiry}
}

// restart starts a new timeout, unless the watchdog has expired or been stopped.
func (w *watchdog) restart() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pauseLocked()
	if w.expired || w.stopped {
		return
	}
	w.running = true
	if w.timer == nil {
		w.timer = time.AfterFunc(w.timeout, w.onExpiry)
	} else {
		w.timer.Reset(w.timeout)
	}
}

// pause suspends the watchdog until the next restart.
func (w *watchdog) pause() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pauseLocked()
}

// stop suspends the watchdog permanently.
func (w *watchdog) stop() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pauseLocked()
	w.stopped = true
}

// hasExpired reports whether the timeout passed before the latest pause or stop.
func (w *watchdog) hasExpired() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.expired
}

func (w *watchdog) pauseLocked() {
	if !w.running {
		return
	}
	w.running = false
	w.expired = !w.timer.Stop()
}
