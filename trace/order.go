package trace

import "slices"

// A seriesOrder brings the rows of each series together, by a counting sort that keeps its memory.
type seriesOrder struct {
	numbers             map[uint64]int32
	series, next, order []int32
}

// of lists the rows by series, and in their own order within each.
func (o *seriesOrder) of(rows int, key func(row int) uint64) []int32 {
	if o.numbers == nil {
		o.numbers = map[uint64]int32{}
	}
	clear(o.numbers)
	o.series, o.next = o.series[:0], o.next[:0]
	for row := range rows {
		k := key(row)
		number, ok := o.numbers[k]
		if !ok {
			number = int32(len(o.next))
			o.numbers[k] = number
			o.next = append(o.next, 0)
		}
		o.series = append(o.series, number)
		o.next[number]++
	}
	var total int32
	for number, count := range o.next {
		o.next[number] = total
		total += count
	}
	o.order = slices.Grow(o.order[:0], rows)[:rows]
	for row, number := range o.series {
		o.order[o.next[number]] = int32(row)
		o.next[number]++
	}
	return o.order
}

// A timedRow is a row's end and its place in a row group.
type timedRow struct {
	end int64
	row int
}

// sortByEnd is a stable sort that merges the runs which are already in order,
// one for each series, and so beats a general one severalfold. It returns the
// result and the other buffer.
func sortByEnd(rows, spare []timedRow) (sorted, unused []timedRow) {
	for runLength(rows) < len(rows) {
		spare = spare[:0]
		for rest := rows; len(rest) > 0; {
			left := rest[:runLength(rest)]
			rest = rest[len(left):]
			right := rest[:runLength(rest)]
			rest = rest[len(right):]
			for len(left) > 0 && len(right) > 0 {
				if right[0].end < left[0].end {
					spare, right = append(spare, right[0]), right[1:]
				} else {
					spare, left = append(spare, left[0]), left[1:]
				}
			}
			spare = append(append(spare, left...), right...)
		}
		rows, spare = spare, rows
	}
	return rows, spare
}

func runLength(rows []timedRow) int {
	for i := 1; i < len(rows); i++ {
		if rows[i].end < rows[i-1].end {
			return i
		}
	}
	return len(rows)
}
