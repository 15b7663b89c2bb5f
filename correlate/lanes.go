package correlate

import (
	"cmp"
	"math"
	"slices"
)

// maxShifts is how far rows are moved on average before sorting them is cheaper.
const maxShifts = 64

// lanes holds the waiting rows of one table, sorted, with a lane for each input.
type lanes[T any] struct {
	end      func(*T) int64
	markLate func(*T)
	inputs   []queue[T]
}

// add files nearly sorted rows into a lane. Rows that end at the same time keep their order.
func (l *lanes[T]) add(input int, rows []T, passed int64) {
	for len(l.inputs) <= input {
		l.inputs = append(l.inputs, queue[T]{})
	}
	q := &l.inputs[input]
	shifts := maxShifts*len(rows) + q.len()
	for i := range rows {
		end := l.end(&rows[i])
		q.push()
		at := q.tail - 1
		for ; shifts >= 0 && at > q.head && l.end(q.at(at-1)) > end; at-- {
			*q.at(at) = *q.at(at - 1)
			shifts--
		}
		*q.at(at) = rows[i]
		if end < passed {
			l.markLate(q.at(at))
		}
	}
	if shifts < 0 {
		l.sort(q)
	}
}

func (l *lanes[T]) sort(q *queue[T]) {
	order := make([]*T, 0, q.len())
	for n := q.head; n < q.tail; n++ {
		order = append(order, q.at(n))
	}
	slices.SortStableFunc(order, func(a, b *T) int { return cmp.Compare(l.end(a), l.end(b)) })
	*q = queue[T]{items: make([]T, len(q.items))}
	for _, row := range order {
		*q.push() = *row
	}
}

// timeLeaving returns the earliest time that leaves no lane more than keep rows.
func (l *lanes[T]) timeLeaving(keep int) int64 {
	until := int64(math.MinInt64)
	for i := range l.inputs {
		if q := &l.inputs[i]; q.len() > keep {
			until = max(until, l.end(q.at(q.tail-int64(keep)-1))+1)
		}
	}
	return until
}

// timeTaking returns a time before which no lane has many more than count rows.
func (l *lanes[T]) timeTaking(count int64) int64 {
	until := int64(math.MaxInt64)
	for i := range l.inputs {
		if row := l.inputs[i].get(l.inputs[i].head + count); row != nil {
			until = min(until, l.end(row)+1)
		}
	}
	return until
}

// take appends the rows that end before until to out, merged in order.
func (l *lanes[T]) take(out []T, until int64) []T {
	for {
		var first *queue[T]
		earliest, second := until, until
		for i := range l.inputs {
			if q := &l.inputs[i]; q.len() > 0 {
				if end := l.end(q.at(q.head)); end < earliest {
					first, earliest, second = q, end, earliest
				} else {
					second = min(second, end)
				}
			}
		}
		if first == nil {
			return out
		}
		out = append(out, *first.pop())
		for first.len() > 0 && l.end(first.at(first.head)) < second {
			out = append(out, *first.pop())
		}
	}
}
