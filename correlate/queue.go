package correlate

// A queue is a growing ring whose items keep their numbers: the first that was
// ever pushed is 0, and those from head up to tail are present.
type queue[T any] struct {
	items      []T
	head, tail int64
}

func (q *queue[T]) len() int { return int(q.tail - q.head) }

func (q *queue[T]) at(n int64) *T { return &q.items[n&int64(len(q.items)-1)] }

// get returns nil for an item that is gone or yet to come.
func (q *queue[T]) get(n int64) *T {
	if n < q.head || n >= q.tail {
		return nil
	}
	return q.at(n)
}

// push returns the place of a new last item, which may hold an old value.
func (q *queue[T]) push() *T {
	if q.len() == len(q.items) {
		q.resize(max(1, 2*len(q.items)))
	}
	q.tail++
	return q.at(q.tail - 1)
}

func (q *queue[T]) pop() *T {
	q.head++
	return q.at(q.head - 1)
}

// shrink gives back the memory of a burst that has passed.
func (q *queue[T]) shrink() {
	size := len(q.items)
	for size > 8 && size > 8*q.len() {
		size /= 2
	}
	if size < len(q.items) {
		q.resize(size)
	}
}

func (q *queue[T]) resize(size int) {
	old := *q
	q.items = make([]T, size)
	for n := q.head; n < q.tail; n++ {
		*q.at(n) = *old.at(n)
	}
}
