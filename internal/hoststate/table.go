// Package hoststate owns what is shared by all state that outlives a call: the
// normalized [Key] of a host, the [Table] that stores state by key, and the
// [Outcome] that an attempt reports.
//
// A Table is a cache with an idle TTL and LRU eviction. It differs from a textbook
// LRU in that reads take no lock: entries carry a timestamp instead of a list
// position, and eviction removes a batch at a time.
package hoststate

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// IdleTTL is how long an entry is kept after its last GetOrCreate. It is longer
	// than any period over which the algorithms compare events.
	IdleTTL = 10 * time.Minute
	// MaxEntries bounds the entries of one Table, apart from those in use. At about
	// 1 KiB each, a full table stays under 4 MiB.
	MaxEntries = 3072
	// evictionBatch amortizes a sweep, which visits every entry.
	evictionBatch = MaxEntries / 8
)

// State is the value of one entry. Its methods may take its own locks, and must
// not use the Table.
type State interface {
	// IsInUse reports whether calls are waiting on the state. It is then not removed.
	IsInUse() bool
	// HasPendingReset reports whether the state holds a time that is after now, such
	// as a quota's reset. It then outlives IdleTTL, but can still be evicted.
	HasPendingReset(now time.Time) bool
}

// A Table maps keys to state. It is safe for concurrent use, starts no goroutine,
// and its zero value is empty and ready.
//
// A call may keep using a State after it was removed. Later calls get a new one.
type Table[S State] struct {
	entries    sync.Map     // of Key to *entry[S]; written only under mu
	entryCount atomic.Int64 // lets Find skip the map while it is empty

	mu        sync.Mutex
	sweepAt   int64     // the entryCount that starts the next sweep, if above MaxEntries
	lastSweep time.Time // zero before the first insertion
}

type entry[S State] struct {
	key      Key
	state    S
	lastUsed atomic.Int64 // the time.Duration since epoch
}

// epoch lets a monotonic time be stored in an atomic integer.
var epoch = time.Now()

// IsEmpty reports whether the table has no entry. It is one atomic load.
func (t *Table[S]) IsEmpty() bool { return t.entryCount.Load() == 0 }

// Find returns the state of key, or the zero S if there is none. It does not extend
// the entry's TTL, and takes no lock unless the entry has expired.
func (t *Table[S]) Find(key Key) (state S) {
	found := t.loadEntry(key)
	if found == nil || t.removeIfExpired(found, time.Now()) {
		return state
	}
	return found.state
}

// GetOrCreate returns the state of key, and restarts its TTL. If there is none, it
// stores the result of newState.
func (t *Table[S]) GetOrCreate(key Key, now time.Time, newState func() S) S {
	found := t.loadEntry(key)
	if found == nil || t.removeIfExpired(found, now) {
		return t.insertEntry(key, now, newState)
	}
	found.lastUsed.Store(int64(now.Sub(epoch)))
	return found.state
}

// All yields the entries that have not expired, in no particular order.
func (t *Table[S]) All(now time.Time) iter.Seq2[Key, S] {
	return func(yield func(Key, S) bool) {
		for _, value := range t.entries.Range {
			current, _ := value.(*entry[S])
			if !t.removeIfExpired(current, now) && !yield(current.key, current.state) {
				return
			}
		}
	}
}

func (t *Table[S]) loadEntry(key Key) *entry[S] {
	if t.IsEmpty() {
		return nil
	}
	value, _ := t.entries.Load(key)
	found, _ := value.(*entry[S])
	return found
}

func (t *Table[S]) insertEntry(key Key, now time.Time, newState func() S) S {
	t.mu.Lock()
	defer t.mu.Unlock()
	if raced := t.loadEntry(key); raced != nil {
		return raced.state
	}
	if t.entryCount.Load() >= max(t.sweepAt, MaxEntries) || now.Sub(t.lastSweep) > IdleTTL {
		t.sweepLocked(now)
	}
	// The key's strings may be part of a much longer URL.
	key.Scheme, key.Host = strings.Clone(key.Scheme), strings.Clone(key.Host)
	created := &entry[S]{key: key, state: newState()}
	created.lastUsed.Store(int64(now.Sub(epoch)))
	t.entryCount.Add(1)
	t.entries.Store(key, created)
	return created.state
}

// sweepLocked removes the expired entries, and then the least recently used until
// there is room for evictionBatch more.
func (t *Table[S]) sweepLocked(now time.Time) {
	type candidate struct {
		entry    *entry[S]
		lastUsed int64
	}
	var candidates []candidate
	for _, value := range t.entries.Range {
		current, _ := value.(*entry[S])
		if current.isExpired(now) {
			t.removeLocked(current)
		} else if !current.state.IsInUse() {
			candidates = append(candidates, candidate{current, current.lastUsed.Load()})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.lastUsed, b.lastUsed) })
	for _, oldest := range candidates {
		if t.entryCount.Load() <= MaxEntries-evictionBatch {
			break
		}
		t.removeLocked(oldest.entry)
	}
	// If most entries are in use, the next sweep waits for proportionally more insertions.
	remaining := t.entryCount.Load()
	t.sweepAt = remaining + remaining*evictionBatch/MaxEntries
	t.lastSweep = now
}

func (t *Table[S]) removeIfExpired(candidate *entry[S], now time.Time) (removed bool) {
	if !candidate.isExpired(now) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(candidate)
	return true
}

func (t *Table[S]) removeLocked(stale *entry[S]) {
	if t.entries.CompareAndDelete(stale.key, stale) {
		t.entryCount.Add(-1)
	}
}

func (e *entry[S]) isExpired(now time.Time) bool {
	idleTime := now.Sub(epoch) - time.Duration(e.lastUsed.Load())
	return idleTime > IdleTTL && !e.state.IsInUse() && !e.state.HasPendingReset(now)
}
