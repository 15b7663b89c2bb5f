package x86

// An Entry is where to probe the start of a function.
type Entry struct {
	Address uint64
	// Frame is how far the stack has grown since the function was entered.
	Frame int64
	// Emulated is false where the kernel has to single-step.
	Emulated bool
}

const maxEntrySteps = 16

// Entry returns the first emulated instruction that every call passes exactly
// once with its arguments untouched, or else the function's first instruction.
func (b *Body) Entry(arguments int) Entry {
	onlyOwnStack := true
	m := newMachine(b.image, func(access Access) {
		if offset, ok := access.Address.From(initial(RSP)); access.Kind == Store && (!ok || offset >= 0) {
			onlyOwnStack = false
		}
	})
	first, _ := b.index(b.entry)
	for i := first; i < min(first+maxEntrySteps, len(b.nodes)); i++ {
		in := b.instruction(i)
		if i > first && (!b.fallsInto(i) || b.cases[in.address] || len(b.jumpsTo[in.address]) > 0) {
			break
		}
		offset, known := m.registers[RSP].From(initial(RSP))
		if in.emulated() && known && offset <= 0 && -offset < maxFrame && offset%8 == 0 {
			return Entry{in.address, -offset, true}
		}
		if b.nodes[i].flow != flowNext || !m.step(&in) || !onlyOwnStack || touchesArgument(m, &in, arguments) {
			break
		}
	}
	return Entry{Address: b.entry}
}

// touchesArgument looks at the operand too, since values do not show a write that only drops the upper half.
func touchesArgument(m *machine, in *instruction, arguments int) bool {
	for _, register := range argumentRegisters[:min(arguments, len(argumentRegisters))] {
		if m.registers[register] != initial(register) || in.writes(register) {
			return true
		}
	}
	return false
}
