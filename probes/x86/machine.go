package x86

import (
	"encoding/binary"
	"maps"

	"golang.org/x/arch/x86/x86asm"
)

// A machine follows straight-line code on values that may be unknown.
type machine struct {
	image Image
	// registers holds the general registers, then the SSE ones.
	registers [32]Value
	memory    map[Value]Value
	flags     flags
	observe   func(Access)
}

// flags remembers the last comparison of two constants.
type flags struct {
	known       bool
	left, right Value
	size        int
}

func newMachine(image Image, observe func(Access)) *machine {
	m := &machine{image: image, memory: map[Value]Value{}, observe: observe}
	for register := range m.registers {
		m.registers[register] = initial(Register(register))
	}
	return m
}

func (m *machine) clone() *machine {
	twin := *m
	twin.memory = maps.Clone(m.memory)
	return &twin
}

// locate returns a register's place in m.registers, and its width in bytes.
func locate(register x86asm.Reg) (index, size int, ok bool) {
	switch {
	case register >= x86asm.RAX && register <= x86asm.R15:
		return int(register - x86asm.RAX), 8, true
	case register >= x86asm.EAX && register <= x86asm.R15L:
		return int(register - x86asm.EAX), 4, true
	case register >= x86asm.AX && register <= x86asm.R15W:
		return int(register - x86asm.AX), 2, true
	case register >= x86asm.AL && register <= x86asm.BL:
		return int(register - x86asm.AL), 1, true
	case register >= x86asm.AH && register <= x86asm.R15B: // AH to BH share their places with AL to BL.
		return int(register - x86asm.AH), 1, true
	case register >= x86asm.X0 && register <= x86asm.X15:
		return 16 + int(register-x86asm.X0), 16, true
	}
	return 0, 0, false
}

func (in *instruction) sizeOf(argument int) int {
	if register, ok := in.Args[argument].(x86asm.Reg); ok {
		_, size, _ := locate(register)
		return size
	}
	return in.MemBytes
}

func (m *machine) register(register x86asm.Reg) Value {
	index, size, ok := locate(register)
	if !ok {
		return opaque
	}
	value := m.registers[index]
	switch {
	case size < 4 && !value.isConstant():
		return opaque
	case register >= x86asm.AH && register <= x86asm.BH:
		value.Offset >>= 8
	}
	return value.truncated(size)
}

func (m *machine) effectiveAddress(in *instruction, memory x86asm.Mem) Value {
	address := Constant(displacement(memory))
	switch {
	case memory.Segment == x86asm.FS || memory.Segment == x86asm.GS:
		return opaque
	case memory.Base == x86asm.RIP:
		return At(in.next()).Plus(address.Offset)
	case memory.Base != 0:
		address = sum(address, m.register(memory.Base))
	}
	if memory.Index != 0 {
		address = sum(address, product(m.register(memory.Index), Constant(int64(memory.Scale))))
	}
	return address
}

func (m *machine) load(address Value, size int) Value {
	m.observe(Access{Kind: Load, Address: address, Value: opaque, Size: size})
	if value, ok := m.memory[address]; ok {
		return value.truncated(size)
	}
	if place, ok := address.InImage(); ok {
		if target, ok := m.image.PointerAt(place); ok && size == 8 {
			return At(target)
		}
		if data := m.image.Bytes(place, size); len(data) == 4 && m.image.ReadOnly(place) { // A switch's table.
			return Constant(int64(binary.LittleEndian.Uint32(data)))
		}
	}
	return loadedFrom(address)
}

func (m *machine) store(address, value Value, size int) {
	if halves := value.base.Value(); halves.kind == termPair && size == 2*int(halves.index) && value.Offset == 0 {
		m.store(address, halves.address, size/2)
		m.store(address.Plus(int64(size/2)), halves.high, size/2)
		return
	}
	m.observe(Access{Kind: Store, Address: address, Value: value, Size: size})
	if !address.isOpaque() {
		m.memory[address] = value.truncated(size)
	}
}

func (m *machine) read(in *instruction, argument int) Value {
	switch operand := in.Args[argument].(type) {
	case x86asm.Reg:
		return m.register(operand)
	case x86asm.Imm:
		return Constant(int64(operand))
	case x86asm.Mem:
		return m.load(m.effectiveAddress(in, operand), in.MemBytes)
	}
	return opaque
}

// write sets the instruction's first operand.
func (m *machine) write(in *instruction, value Value) {
	switch operand := in.Args[0].(type) {
	case x86asm.Reg:
		if index, size, ok := locate(operand); ok && size >= 4 {
			m.registers[index] = value.truncated(size)
		} else if ok {
			m.registers[index] = opaque
		}
	case x86asm.Mem:
		m.store(m.effectiveAddress(in, operand), value, in.MemBytes)
	}
}

func (m *machine) push(value Value) {
	m.registers[RSP] = m.registers[RSP].Plus(-8)
	m.store(m.registers[RSP], value, 8)
}

func (m *machine) pop() Value {
	value := m.load(m.registers[RSP], 8)
	m.registers[RSP] = m.registers[RSP].Plus(8)
	return value
}

func (m *machine) compare(left, right Value, size int) {
	m.flags = flags{left.isConstant() && right.isConstant(), left, right, size}
}

// holds evaluates a condition, if the flags are known.
func (m *machine) holds(condition Condition) (holds, known bool) {
	f := m.flags
	left, right := uint64(f.left.truncated(f.size).Offset), uint64(f.right.truncated(f.size).Offset)
	signedLeft, signedRight := f.left.signExtended(f.size).Offset, f.right.signExtended(f.size).Offset
	switch condition &^ 1 {
	case 2:
		holds = left < right
	case 4:
		holds = left == right
	case 6:
		holds = left <= right
	case 8:
		holds = Constant(signedLeft-signedRight).signExtended(f.size).Offset < 0
	case 12:
		holds = signedLeft < signedRight
	case 14:
		holds = signedLeft <= signedRight
	default:
		return false, false
	}
	return holds != (condition&1 == 1), f.known
}

// writes reports whether the instruction writes any part of the register.
func (in *instruction) writes(register Register) bool {
	operand, _ := in.Args[0].(x86asm.Reg)
	index, _, ok := locate(operand)
	return ok && Register(index) == register && in.Op != x86asm.CMP && in.Op != x86asm.TEST
}
