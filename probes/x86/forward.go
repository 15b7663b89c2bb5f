package x86

import "slices"

// Returns reports whether the function has a return of its own, as a trampoline into another library has not.
func (b *Body) Returns() bool {
	return slices.ContainsFunc(b.nodes, func(n node) bool { return n.flow == flowReturn })
}
