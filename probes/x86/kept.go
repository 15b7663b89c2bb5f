package x86

import (
	"maps"

	"golang.org/x/arch/x86/x86asm"
)

// A Keep is a place that holds one of a function's own arguments.
type Keep struct {
	Argument int
	// Register is RSP for a word of the stack, which lies Offset from the stack pointer at entry.
	Register Register
	Offset   int64
}

// maxKeptSteps bounds the work on one function.
const maxKeptSteps = 2_000_000

// Kept says where the function's first arguments lie while it waits for the call that
// returns to an address, whichever way it got there.
func (b *Body) Kept(returnAddress uint64, count int) (keeps []Keep) {
	call, ok := b.callBefore(returnAddress)
	if !ok || b.strayJumps {
		return nil
	}
	m := b.stateAfter(call, count)
	if m == nil {
		return nil
	}
	for i := range count {
		for register, value := range m.registers[:16] {
			if value == Argument(i) {
				keeps = append(keeps, Keep{i, Register(register), 0})
			}
		}
		for address, value := range m.memory {
			if value == Argument(i) {
				keeps = append(keeps, Keep{i, RSP, address.Offset})
			}
		}
	}
	return keeps
}

// stateAfter returns what holds on every path through a node, or nil.
func (b *Body) stateAfter(target, count int) (after *machine) {
	var m *machine
	m = newMachine(b.image, func(access Access) {
		if offset, onStack := access.Address.From(initial(RSP)); onStack && access.Kind == Store {
			maps.DeleteFunc(m.memory, func(slot, _ Value) bool {
				return slot.Offset < offset+int64(max(access.Size, 1)) && offset < slot.Offset+4
			})
		}
	})
	for i := range count {
		if i < len(argumentRegisters) {
			m.registers[argumentRegisters[i]] = Argument(i)
		} else {
			m.memory[initial(RSP).Plus(int64(8*(1+i-len(argumentRegisters))))] = Argument(i)
		}
	}
	first, _ := b.index(b.entry)
	joins, pending, queued := map[int]*machine{first: m}, []int{first}, map[int]bool{first: true}
	var successors []int
	for steps := 0; len(pending) > 0; pending = pending[1:] {
		i := pending[0]
		m, queued[i] = joins[i].clone(), false
		for goesOn := true; goesOn; i++ {
			if steps++; steps > maxKeptSteps {
				return nil
			}
			if m.keepThrough(b.instruction(i)); i == target {
				after = m.clone() // Each pass knows no more than the one before.
			}
			goesOn, successors = false, b.successors(successors[:0], i)
			for _, next := range successors {
				switch {
				case !b.isJoin(next):
					goesOn = true
				case joins[next] == nil:
					joins[next], pending, queued[next] = m.clone(), append(pending, next), true
				case joins[next].meet(m) && !queued[next]:
					pending, queued[next] = append(pending, next), true
				}
			}
		}
	}
	return after
}

// keepThrough performs an instruction, and remembers only arguments and addresses on the stack.
func (m *machine) keepThrough(in instruction) {
	m.flags.known = false
	if in.Op != x86asm.CALL {
		m.stepWarily(&in)
	} else {
		for _, register := range argumentRegisters {
			delete(m.memory, m.registers[register]) // The callee may write to what it is given.
		}
		m.forgetCallerSaved()
	}
	maps.DeleteFunc(m.memory, func(address, value Value) bool {
		_, onStack := address.From(initial(RSP))
		return !onStack || value.base.Value().kind != termArgument
	})
}

// meet forgets what the other machine does not agree with, and reports whether there was any.
func (m *machine) meet(other *machine) (changed bool) {
	for register, value := range m.registers {
		if value != other.registers[register] && !value.isOpaque() {
			m.registers[register], changed = opaque, true
		}
	}
	known := len(m.memory)
	maps.DeleteFunc(m.memory, func(address, value Value) bool { return other.memory[address] != value })
	return changed || len(m.memory) < known
}
