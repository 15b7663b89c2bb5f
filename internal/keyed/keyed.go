// Package keyed helps with maps whose values are changed in place.
package keyed

// Entry finds a value in a map, or makes a zero one.
func Entry[K comparable, V any](values map[K]*V, key K) *V {
	value := values[key]
	if value == nil {
		value = new(V)
		values[key] = value
	}
	return value
}

// Put stores a value in a table that starts afresh when it is at its limit, so that what it held becomes unknown.
func Put[K comparable, V any](table *map[K]V, limit int, key K, value V) {
	if *table == nil || len(*table) >= limit {
		*table = map[K]V{}
	}
	(*table)[key] = value
}

// Bounded is [Entry] for such a table.
func Bounded[K comparable, V any](table *map[K]*V, limit int, key K) *V {
	value := (*table)[key]
	if value == nil {
		value = new(V)
		Put(table, limit, key, value)
	}
	return value
}
