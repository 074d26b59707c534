package admission

import (
	"iter"
	"math/rand/v2"
)

// A Queue holds waiters from the oldest to the newest. It is a treap with subtree
// sizes, so adding or removing any waiter, and finding its position, take O(log n).
// The zero value is empty. It must not be copied while it holds a waiter.
type Queue[R any] struct {
	root *Waiter[R]
}

type treapNode[R any] struct {
	older, newer *Waiter[R]
	priority     uint32 // random, and no higher than the parent's
	size         int    // of the subtree, this node included
}

// Len returns the number of waiters.
func (q *Queue[R]) Len() int { return getSubtreeSize(q.root) }

// Add inserts a waiter that is not in any queue, at the position of its EnqueueTime.
func (q *Queue[R]) Add(waiter *Waiter[R]) {
	waiter.queue = q
	waiter.node = treapNode[R]{priority: rand.Uint32(), size: 1}
	older, newer := splitTreap(q.root, waiter)
	q.root = mergeTreaps(mergeTreaps(older, waiter), newer)
}

// LeaveQueue removes w from its queue, if it is in one.
func (w *Waiter[R]) LeaveQueue() {
	if w.queue == nil {
		return
	}
	link := &w.queue.root
	for *link != w {
		ancestor := *link
		ancestor.node.size--
		if w.IsOlderThan(ancestor) {
			link = &ancestor.node.older
		} else {
			link = &ancestor.node.newer
		}
	}
	*link = mergeTreaps(w.node.older, w.node.newer)
	w.queue = nil
	w.node = treapNode[R]{}
}

// GetOldest returns the first waiter, or nil.
func (q *Queue[R]) GetOldest() *Waiter[R] {
	waiter := q.root
	for waiter != nil && waiter.node.older != nil {
		waiter = waiter.node.older
	}
	return waiter
}

// GetNewest returns the last waiter, or nil.
func (q *Queue[R]) GetNewest() *Waiter[R] {
	waiter := q.root
	for waiter != nil && waiter.node.newer != nil {
		waiter = waiter.node.newer
	}
	return waiter
}

// CountOlder returns how many queued waiters are ordered before waiter, which need not be queued.
func (q *Queue[R]) CountOlder(waiter *Waiter[R]) (count int) {
	for current := q.root; current != nil; {
		if current.IsOlderThan(waiter) {
			count += getSubtreeSize(current.node.older) + 1
			current = current.node.newer
		} else {
			current = current.node.older
		}
	}
	return count
}

// All yields the waiters, oldest first. The queue must not change meanwhile.
func (q *Queue[R]) All() iter.Seq[*Waiter[R]] {
	return func(yield func(*Waiter[R]) bool) { walkTreap(q.root, yield) }
}

func walkTreap[R any](root *Waiter[R], yield func(*Waiter[R]) bool) (finished bool) {
	return root == nil || walkTreap(root.node.older, yield) && yield(root) && walkTreap(root.node.newer, yield)
}

// splitTreap divides a treap into the waiters that are ordered before pivot, and the rest.
func splitTreap[R any](root, pivot *Waiter[R]) (older, newer *Waiter[R]) {
	if root == nil {
		return nil, nil
	}
	if root.IsOlderThan(pivot) {
		older = root
		root.node.newer, newer = splitTreap(root.node.newer, pivot)
	} else {
		newer = root
		older, root.node.older = splitTreap(root.node.older, pivot)
	}
	updateSubtreeSize(root)
	return older, newer
}

// mergeTreaps joins two treaps. Every waiter in older must be ordered before all in newer.
func mergeTreaps[R any](older, newer *Waiter[R]) *Waiter[R] {
	switch {
	case older == nil:
		return newer
	case newer == nil:
		return older
	case older.node.priority > newer.node.priority:
		older.node.newer = mergeTreaps(older.node.newer, newer)
		updateSubtreeSize(older)
		return older
	default:
		newer.node.older = mergeTreaps(older, newer.node.older)
		updateSubtreeSize(newer)
		return newer
	}
}

func getSubtreeSize[R any](root *Waiter[R]) int {
	if root == nil {
		return 0
	}
	return root.node.size
}

func updateSubtreeSize[R any](root *Waiter[R]) {
	root.node.size = getSubtreeSize(root.node.older) + 1 + getSubtreeSize(root.node.newer)
}
