package x86

import "golang.org/x/arch/x86/x86asm"

// step performs one instruction that does not jump. It returns false for an
// instruction whose effects it does not know in full; then it has only
// forgotten the first operand and the flags.
func (m *machine) step(in *instruction) (understood bool) {
	switch in.Op {
	case x86asm.NOP, x86asm.VZEROUPPER:
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVD, x86asm.MOVQ, x86asm.MOVAPS, x86asm.MOVUPS, x86asm.MOVDQA, x86asm.MOVDQU:
		m.write(in, m.read(in, 1))
	case x86asm.MOVSX, x86asm.MOVSXD:
		m.write(in, m.read(in, 1).signExtended(in.sizeOf(1)))
	case x86asm.PUNPCKLDQ:
		m.write(in, pair(m.read(in, 0), m.read(in, 1), 4))
	case x86asm.PUNPCKLQDQ:
		m.write(in, pair(m.read(in, 0), m.read(in, 1), 8))
	case x86asm.CDQE:
		m.registers[RAX] = m.registers[RAX].signExtended(4)
	case x86asm.LEA:
		memory, _ := in.Args[1].(x86asm.Mem)
		m.write(in, m.effectiveAddress(in, memory))
	case x86asm.PUSH:
		m.push(m.read(in, 0))
	case x86asm.POP:
		m.write(in, m.pop())
	case x86asm.LEAVE:
		m.registers[RSP] = m.registers[RBP]
		m.registers[RBP] = m.pop()
	case x86asm.CMP:
		left, right := m.read(in, 0), m.read(in, 1).truncated(in.sizeOf(0))
		m.observe(Access{Kind: Compare, Address: left, Value: right})
		m.compare(left, right, in.sizeOf(0))
	case x86asm.TEST:
		m.compare(m.arithmetic(in), Constant(0), in.sizeOf(0))
	case x86asm.SUB:
		m.compare(m.read(in, 0), m.read(in, 1), in.sizeOf(0))
		m.write(in, m.arithmetic(in))
	case x86asm.IMUL:
		return m.multiply(in)
	case x86asm.ADD, x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.PXOR:
		result := m.arithmetic(in)
		m.write(in, result)
		m.compare(result, Constant(0), in.sizeOf(0))
	default:
		return m.conditionalMove(in)
	}
	return true
}

func (m *machine) arithmetic(in *instruction) Value {
	size := in.sizeOf(0)
	left, right := m.read(in, 0), m.read(in, 1)
	switch {
	case (in.Op == x86asm.XOR || in.Op == x86asm.PXOR) && in.Args[0] == in.Args[1]:
		return Constant(0)
	case in.Op == x86asm.ADD:
		return sum(left, right)
	case in.Op == x86asm.SUB && right.isConstant():
		return left.Plus(-right.Offset)
	case !left.isConstant() || !right.isConstant():
		return opaque
	}
	switch a, b := left.Offset, right.Offset; in.Op {
	case x86asm.AND, x86asm.TEST:
		return Constant(a & b)
	case x86asm.OR:
		return Constant(a | b)
	case x86asm.XOR:
		return Constant(a ^ b)
	case x86asm.SHL:
		return Constant(a << (b & 63))
	case x86asm.SHR:
		return Constant(int64(uint64(a) >> (b & 63)))
	case x86asm.SAR:
		return Constant(left.signExtended(size).Offset >> (b & 63))
	}
	return opaque
}

func (m *machine) multiply(in *instruction) (understood bool) {
	m.flags.known = false
	switch {
	case in.Args[1] == nil: // This form writes RAX and RDX.
		m.registers[RAX], m.registers[2] = opaque, opaque
	case in.Args[2] == nil:
		m.write(in, product(m.read(in, 0), m.read(in, 1)))
	default:
		m.write(in, product(m.read(in, 1), m.read(in, 2)))
	}
	return true
}

// moveCondition recognises CMOVcc, whose opcode is 0F 4x with the condition as x.
func (in *instruction) moveCondition() (Condition, bool) {
	return Condition(in.Opcode >> 16 & 0xf), in.Opcode>>16&0xfff0 == 0x0f40
}

func (m *machine) conditionalMove(in *instruction) (understood bool) {
	condition, ok := in.moveCondition()
	if !ok {
		m.flags.known = false
		m.write(in, opaque)
		return false
	}
	switch holds, known := m.holds(condition); {
	case !known:
		m.write(in, opaque)
	case holds:
		m.write(in, m.read(in, 1))
	}
	return true
}
