package trace

import "slices"

// A seriesOrder is the memory of bySeries.
type seriesOrder struct {
	numbers      map[uint64]int32
	series, next []int32
}

// bySeries copies rows to out with each series together and in its own order, by a counting sort.
func bySeries[T any](o *seriesOrder, out, rows []T, key func(*T) uint64) []T {
	if o.numbers == nil {
		o.numbers = map[uint64]int32{}
	}
	clear(o.numbers)
	o.series, o.next = o.series[:0], o.next[:0]
	for i := range rows {
		k := key(&rows[i])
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
	out = slices.Grow(out[:0], len(rows))[:len(rows)]
	for i, number := range o.series {
		out[o.next[number]] = rows[i]
		o.next[number]++
	}
	return out
}
