package x86

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// A Pause is the state of a function that waits for a call to return.
type Pause struct {
	// Address is the call's return address, as it was linked, and Bias what the process adds to that.
	Address, Bias uint64
	// Registers holds those that are known.
	Registers map[Register]uint64
	// Word reads the process's memory.
	Word func(address uint64) (uint64, bool)
}

// Callee returns the address, in the process, that the call went to. It fails for a call through a register.
func (p Pause) Callee(image Image) (uint64, bool) {
	code := image.Bytes(p.Address-6, 6)
	if len(code) < 6 {
		return 0, false
	}
	target := p.Address + uint64(int32(binary.LittleEndian.Uint32(code[2:])))
	if bytes.HasPrefix(code, []byte{0xff, 0x15}) {
		return p.Word(target + p.Bias)
	}
	if slot, ok := stubSlot(image, target); ok && code[1] == 0xe8 {
		return p.Word(slot + p.Bias)
	}
	return target + p.Bias, code[1] == 0xe8
}

// maxLeadIn is how many instructions before a call are looked at.
const maxLeadIn = 48

// Passed works out the first arguments of the call that the function waits for, by index. It runs
// again the instructions that must have come just before, on what they have left unchanged.
func (b *Body) Passed(p Pause, count int) map[int]uint64 {
	passed := map[int]uint64{}
	for i := len(argumentRegisters); i < count; i++ {
		if word, ok := p.Word(p.Registers[RSP] + uint64(8*(i-len(argumentRegisters)))); ok {
			passed[i] = word
		}
	}
	call, ok := b.callBefore(p.Address)
	var leadIn []instruction
	for i := call; ok && len(leadIn) < maxLeadIn && b.fallsInto(i) && !b.isJoin(i) && !b.strayJumps; i-- {
		if leadIn = slices.Insert(leadIn, 0, b.instruction(i-1)); leadIn[0].Op == x86asm.CALL {
			break
		}
		b.rerun(leadIn, p, passed)
	}
	return passed
}

func (b *Body) callBefore(returnAddress uint64) (int, bool) {
	after, _ := b.index(returnAddress)
	if after == 0 {
		return 0, false
	}
	in := b.instruction(after - 1)
	return after - 1, in.Op == x86asm.CALL && in.next() == returnAddress
}

func (b *Body) isJoin(i int) bool {
	address := b.nodes[i].address
	return address == b.entry || b.cases[address] || len(b.jumpsTo[address]) > 0
}

// rerun adds to passed the argument registers that the code sets to known values.
func (b *Body) rerun(code []instruction, p Pause, passed map[int]uint64) {
	symbolic := newMachine(b.image, func(Access) {})
	for i := range code {
		symbolic.stepWarily(&code[i])
	}
	var m *machine
	var loaded [][2]uint64
	overwritten := false
	m = newMachine(b.image, func(access Access) {
		address, known := p.number(access.Address)
		end := address + uint64(max(access.Size, 1))
		switch access.Kind {
		case Load:
			delete(m.memory, access.Address)
			if word, ok := p.Word(address); known && ok {
				m.memory[access.Address], loaded = Constant(int64(word)), append(loaded, [2]uint64{address, end})
			}
		case Store:
			overwritten = overwritten || slices.ContainsFunc(loaded, func(span [2]uint64) bool { return !known || span[0] < end && address < span[1] })
		}
	})
	for register, value := range p.Registers {
		change, kept := symbolic.registers[register].From(initial(register))
		if kept && (register == RSP || !slices.ContainsFunc(code, func(in instruction) bool { return in.writes(register) })) {
			m.registers[register] = Constant(int64(value) - change)
		}
	}
	for i := range code {
		m.stepWarily(&code[i])
	}
	for i, register := range argumentRegisters {
		if value, known := p.number(m.registers[register]); known && !overwritten {
			passed[i] = value
		}
	}
}

func (p Pause) number(v Value) (uint64, bool) {
	if address, ok := v.InImage(); ok {
		return address + p.Bias, true
	}
	return uint64(v.Offset), v.isConstant()
}

// stepWarily is step for any instruction but a call: it forgets all that an unknown one may have written.
func (m *machine) stepWarily(in *instruction) {
	const rdx, rbx = 2, 3
	if _, jumps := jumpConditions[in.Op]; jumps || in.Op == x86asm.JMP {
		return
	}
	if m.step(in) {
		return
	}
	for _, operand := range in.Args {
		register, _ := operand.(x86asm.Reg)
		if index, size, ok := locate(register); ok && size == 16 && in.Op != x86asm.PCMPISTRI && in.Op != x86asm.PCMPESTRI {
			return // Vector instructions write only their first operand.
		} else if ok && (in.Op == x86asm.XCHG || in.Op == x86asm.XADD) {
			m.registers[index] = opaque
		}
	}
	switch in.Op {
	case x86asm.NEG, x86asm.NOT, x86asm.INC, x86asm.DEC, x86asm.ADC, x86asm.SBB, x86asm.SETE, x86asm.SETNE, x86asm.PAUSE:
	case x86asm.CDQ, x86asm.CQO, x86asm.MUL, x86asm.DIV, x86asm.IDIV:
		m.registers[RAX], m.registers[rdx] = opaque, opaque
	case x86asm.CPUID:
		m.registers[rbx] = opaque
		fallthrough
	default:
		m.forgetCallerSaved()
	}
}

func (m *machine) forgetCallerSaved() {
	m.flags.known = false
	for _, register := range callerSaved {
		m.registers[register] = opaque
	}
	for vector := 16; vector < len(m.registers); vector++ {
		m.registers[vector] = opaque
	}
}
