package callctx

import "sync"

// A Write identifies a request that changes something.
type Write struct {
	Target string // its method, host and path; needed only with a Key
	Key    string // its idempotency key, if it has one
}

// A WriteLog records the writes of every run of one function, so that running it again
// does not apply one of them twice. It is safe for concurrent use. AddWrite and
// RemoveWrite do nothing on a nil WriteLog.
type WriteLog struct {
	// Outer is the log of the function that this one runs inside, if any. Every write
	// is added there too.
	Outer *WriteLog
	// Repeatable says that the user has declared the whole function safe to repeat.
	// The log then keeps nothing itself.
	Repeatable bool

	mu           sync.Mutex
	unkeyedCount int
	keyed        map[Write]keyedSends
	unsentKeys   map[string]int // by target, the keys of earlier runs that this run has not sent
}

// keyedSends is the record of one key.
type keyedSends struct {
	count          int  // added in any run, and not removed
	fromEarlierRun bool // none of them is from the current run
}

// AddWrite records that write is about to be sent. It returns false, and records nothing,
// if write has a new key although an earlier run's key to the same target has not been
// sent again. The function then generates its keys anew, and they protect nothing.
func (l *WriteLog) AddWrite(write Write) (allowed bool) {
	if l == nil {
		return true
	}
	if l.Repeatable {
		return l.Outer.AddWrite(write)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	sends := l.keyed[write]
	if write.Key != "" && sends.count == 0 && l.unsentKeys[write.Target] > 0 {
		return false
	}
	allowedByOuter := l.Outer.AddWrite(write)
	if !allowedByOuter {
		return false
	}
	if write.Key == "" {
		l.unkeyedCount++
		return true
	}
	if l.keyed == nil {
		l.keyed = map[Write]keyedSends{}
		l.unsentKeys = map[string]int{}
	}
	l.keyed[write] = keyedSends{count: sends.count + 1}
	if sends.fromEarlierRun {
		l.unsentKeys[write.Target]--
	}
	return true
}

// RemoveWrite undoes one AddWrite, on evidence that write was not applied that time.
func (l *WriteLog) RemoveWrite(write Write) {
	if l == nil {
		return
	}
	l.Outer.RemoveWrite(write)
	if l.Repeatable {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	sends := l.keyed[write]
	switch {
	case write.Key == "":
		l.unkeyedCount--
	case sends.count > 1:
		sends.count--
		l.keyed[write] = sends
	default:
		delete(l.keyed, write)
		if sends.fromEarlierRun {
			l.unsentKeys[write.Target]--
		}
	}
}

// MayHaveWritten reports whether running the function again could repeat a write
// that has no key.
func (l *WriteLog) MayHaveWritten() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unkeyedCount > 0
}

// StartNextRun marks the start of another run of the function.
func (l *WriteLog) StartNextRun() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for write, sends := range l.keyed {
		if !sends.fromEarlierRun {
			l.keyed[write] = keyedSends{count: sends.count, fromEarlierRun: true}
			l.unsentKeys[write.Target]++
		}
	}
}
