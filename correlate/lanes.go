package correlate

import (
	"math"

	"github.com/dmbpf/dmbpf/internal/timesort"
)

// lanes holds the waiting rows of one table, sorted, with a lane for each input.
type lanes[T any] struct {
	end       func(*T) int64
	markLate  func(*T)
	inputs    []queue[T]
	order     timesort.Sorter
	overtaken []T
}

// add files nearly sorted rows into a lane. Rows that end at the same time keep their order.
func (l *lanes[T]) add(input int, rows []T, passed int64) {
	for len(l.inputs) <= input {
		l.inputs = append(l.inputs, queue[T]{})
	}
	q := &l.inputs[input]
	if len(rows) == 0 {
		return
	}
	l.order.Keys = l.order.Keys[:0]
	for i := range rows {
		l.order.Keys = append(l.order.Keys, timesort.Key{Time: l.end(&rows[i]), Row: i})
	}
	l.order.Sort()

	// Waiting rows that end after the first new one are taken out, last first, and merged back in.
	overtaken := l.overtaken[:0]
	for ; q.len() > 0 && l.end(q.at(q.tail-1)) > l.order.Keys[0].Time; q.tail-- {
		overtaken = append(overtaken, *q.at(q.tail - 1))
	}
	next := len(overtaken) - 1
	for _, key := range l.order.Keys {
		for ; next >= 0 && l.end(&overtaken[next]) <= key.Time; next-- {
			*q.push() = overtaken[next]
		}
		row := q.push()
		if *row = rows[key.Row]; key.Time < passed {
			l.markLate(row)
		}
	}
	for ; next >= 0; next-- {
		*q.push() = overtaken[next]
	}
	l.overtaken = overtaken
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
