package analyze

import "slices"

// A ledger keeps a value for each process and key.
type ledger[K comparable, V any] struct {
	pages []page[K, V]
}

// A page holds one process's values, and remembers the last that was asked for.
type page[K comparable, V any] struct {
	values  map[K]*V
	lastKey K
	last    *V
}

// at finds a value, or makes a zero one.
func (l *ledger[K, V]) at(process int, key K) *V {
	for process >= len(l.pages) {
		l.pages = append(l.pages, page[K, V]{})
	}
	p := &l.pages[process]
	if p.last == nil || p.lastKey != key {
		if p.values == nil {
			p.values = map[K]*V{}
		}
		p.lastKey, p.last = key, entry(p.values, key)
	}
	return p.last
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
