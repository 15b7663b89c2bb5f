package bpf

import "unsafe"

// View reads a ring buffer's record in place, as the type that was generated for it.
// It panics if the record is shorter.
func View[T any](record []byte) *T {
	var zero T
	return (*T)(unsafe.Pointer(unsafe.SliceData(record[:unsafe.Sizeof(zero)])))
}
