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
