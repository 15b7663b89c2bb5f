package x86

import "golang.org/x/arch/x86/x86asm"

// A TailCall is a jump that leaves a function for good, to code that cannot be followed.
// There the return address is provably on top of the stack.
type TailCall struct {
	Address uint64
	// Import names the other library's function that it goes to. It is empty for a jump through a pointer.
	Import string
}

// TailCalls returns those of the function itself.
func (b *Body) TailCalls() []TailCall {
	start, end, _ := b.image.FunctionAt(b.entry)
	var (
		jumps  []TailCall
		depths map[int]int64
	)
	for i, n := range b.nodes {
		if !n.leaves || n.flow == flowBranch || n.address < start || n.address >= end {
			continue
		}
		in := b.instruction(i)
		// A switch jumps through a register or an indexed table, and follows no epilogue.
		member, inMemory := in.Args[0].(x86asm.Mem)
		afterEpilogue := b.fallsInto(i) && b.instruction(i-1).Op == x86asm.POP
		if !in.probeable() || n.flow == flowComputed && !afterEpilogue && (!inMemory || member.Index != 0) {
			continue
		}
		if depths == nil {
			depths = b.stackDepths()
		}
		if depth, known := depths[i]; known && depth == 0 {
			jumps = append(jumps, TailCall{n.address, in.imported(b.image)})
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
