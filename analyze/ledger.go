package analyze

import (
	"math/bits"
	"slices"
)

type integer interface{ ~int32 | ~uint32 | ~uint64 }

// An index is a map with a direct-mapped cache in front. Each event is looked
// up in several, and plain maps would halve the speed of the whole.
type index[K integer, V any] struct {
	values map[K]*V
	cache  []slot[K, V]
}

type slot[K integer, V any] struct {
	key   K
	value *V
}

func (x *index[K, V]) place(key K) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	place, _ := bits.Mul64(uint64(key)*goldenRatio, uint64(len(x.cache)))
	return place
}

// cached gives a value only if it is in the cache.
func (x *index[K, V]) cached(key K) *V {
	if i := x.place(key); i < uint64(len(x.cache)) && x.cache[i].key == key {
		return x.cache[i].value
	}
	return nil
}

// load finds a value, or makes a zero one, and puts it in the cache.
func (x *index[K, V]) load(key K) *V {
	if x.values == nil {
		x.values = map[K]*V{}
	}
	value := entry(x.values, key)
	if len(x.cache) < 4*len(x.values) {
		x.cache = make([]slot[K, V], 8*len(x.values))
	}
	x.cache[x.place(key)] = slot[K, V]{key, value}
	return value
}

// A ledger keeps a value for each process and key.
type ledger[K integer, V any] struct {
	pages []index[K, V]
}

// at finds a value, or makes a zero one.
func (l *ledger[K, V]) at(process int, key K) *V {
	if process < len(l.pages) {
		if value := l.pages[process].cached(key); value != nil {
			return value
		}
	} else {
		l.pages = append(l.pages, make([]index[K, V], process+1-len(l.pages))...)
	}
	return l.pages[process].load(key)
}

// of gives a process's values.
func (l *ledger[K, V]) of(p *process) map[K]*V {
	if p.index >= len(l.pages) {
		return nil
	}
	return l.pages[p.index].values
}

// entry finds a value in a map, or makes a zero one.
func entry[K comparable, V any](values map[K]*V, key K) *V {
	value := values[key]
	if value == nil {
		value = new(V)
		values[key] = value
	}
	return value
}

// sortedRows makes a row of each entry. The result is never nil, so JSON shows it as a list.
func sortedRows[K comparable, V, Row any](values map[K]*V, makeRow func(K, *V) Row, compare func(a, b Row) int) []Row {
	rows := make([]Row, 0, len(values))
	for key, value := range values {
		rows = append(rows, makeRow(key, value))
	}
	slices.SortFunc(rows, compare)
	return rows
}
