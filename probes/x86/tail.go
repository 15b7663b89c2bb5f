package x86

import "golang.org/x/arch/x86/x86asm"

// TailCalls returns the function's own jumps through a pointer that leave it for
// good. At each of them the return address is provably on top of the stack.
func (b *Body) TailCalls() []uint64 {
	start, end, _ := b.image.FunctionAt(b.entry)
	var (
		jumps  []uint64
		depths map[int]int64
	)
	for i, n := range b.nodes {
		if n.flow != flowComputed || n.address < start || n.address >= end {
			continue
		}
		in := b.instruction(i)
		// A switch jumps through a register or an indexed table, and follows no epilogue.
		member, inMemory := in.Args[0].(x86asm.Mem)
		afterEpilogue := b.fallsInto(i) && b.instruction(i-1).Op == x86asm.POP
		if !in.probeable() || !afterEpilogue && (!inMemory || member.Index != 0) {
			continue
		}
		if depths == nil {
			depths = b.stackDepths()
		}
		if depth, known := depths[i]; known && depth == 0 {
			jumps = append(jumps, n.address)
		}
	}
	return jumps
}

// stackDepths gives, for the nodes where it is known, how far the stack has grown since the entry.
func (b *Body) stackDepths() map[int]int64 {
	first, _ := b.index(b.entry)
	depths := map[int]int64{first: 0}
	for pending := []int{first}; len(pending) > 0; pending = pending[1:] {
		i := pending[0]
		m, in := newMachine(b.image, func(Access) {}), b.instruction(i)
		if b.nodes[i].flow == flowNext && in.Op != x86asm.CALL {
			m.step(&in)
		}
		growth, known := initial(RSP).From(m.registers[RSP])
		if !known {
			continue
		}
		for _, next := range b.successors(nil, i) {
			if depth, seen := depths[next]; !seen {
				depths[next] = depths[i] + growth
				pending = append(pending, next)
			} else if depth != depths[i]+growth && b.nodes[i].flow != flowComputed {
				return map[int]int64{} // Two ways in disagree, so nothing here is trusted.
			}
		}
	}
	return depths
}
