package analyze

import (
	"math/bits"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
)

type integer interface{ ~int32 | ~uint32 | ~uint64 }

// An index is a map with an open-addressed table of the same entries in front.
// Each event is looked up in several, and the map alone takes twice as long.
type index[K integer, V any] struct {
	values map[K]*V
	// slots is at most half full, and its length a power of two.
	slots []slot[K, V]
}

type slot[K integer, V any] struct {
	key   K
	value *V
}

// slotOf gives the key's slot, or the free one that it would take.
func (x *index[K, V]) slotOf(key K) *slot[K, V] {
	const goldenRatio = 0x9e3779b97f4a7c15
	for i, _ := bits.Mul64(uint64(key)*goldenRatio, uint64(len(x.slots))); ; i++ {
		if s := &x.slots[i&uint64(len(x.slots)-1)]; s.key == key || s.value == nil {
			return s
		}
	}
}

func newIndex[K integer, V any]() index[K, V] {
	return index[K, V]{values: map[K]*V{}, slots: make([]slot[K, V], 8)}
}

// insert makes a zero value for a key that has none.
func (x *index[K, V]) insert(key K) *V {
	value := keyed.Entry(x.values, key)
	*x.slotOf(key) = slot[K, V]{key, value}
	if 2*len(x.values) > len(x.slots) {
		x.slots = make([]slot[K, V], 4*len(x.slots))
		for key, value := range x.values {
			*x.slotOf(key) = slot[K, V]{key, value}
		}
	}
	return value
}

// A ledger keeps a value for each process and key.
type ledger[K integer, V any] struct {
	pages []index[K, V]
}

// at finds a value, or makes a zero one.
func (l *ledger[K, V]) at(process int, key K) *V {
	for process >= len(l.pages) {
		l.pages = append(l.pages, newIndex[K, V]())
	}
	page := &l.pages[process]
	if value := page.slotOf(key).value; value != nil {
		return value
	}
	return page.insert(key)
}

// of gives a process's values.
func (l *ledger[K, V]) of(p *process) map[K]*V {
	if p.index >= len(l.pages) {
		return nil
	}
	return l.pages[p.index].values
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
