package retryhttp

import "iter"

// A list is an immutable linked list. Appending shares the earlier items, so a policy or
// a context that extends another takes constant memory. Nil is the empty list.
type list[T any] struct {
	newest  T
	earlier *list[T]
	length  int
}

func (l *list[T]) appendItem(item T) *list[T] {
	return &list[T]{newest: item, earlier: l, length: l.countItems() + 1}
}

func (l *list[T]) countItems() int {
	if l == nil {
		return 0
	}
	return l.length
}

func (l *list[T]) iterateNewestFirst() iter.Seq[T] {
	return func(yield func(T) bool) {
		for node := l; node != nil; node = node.earlier {
			if !yield(node.newest) {
				return
			}
		}
	}
}

// visitOldestFirst calls visit with the items whose index is at least from.
func (l *list[T]) visitOldestFirst(from int, visit func(T)) {
	if l.countItems() > from {
		l.earlier.visitOldestFirst(from, visit)
		visit(l.newest)
	}
}

// getPrefix returns the list of the oldest items, at most length of them.
func (l *list[T]) getPrefix(length int) *list[T] {
	for l.countItems() > length {
		l = l.earlier
	}
	return l
}
