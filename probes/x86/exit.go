package x86

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// An Exit is where to probe the end of a function without a return probe, which
// replaces the return address and so breaks exceptions and stack switching.
// From there to the return, the function calls nothing and writes no memory.
type Exit struct {
	Address uint64
	// When says which passes go on to return.
	When Condition
	// The stack pointer at the function's entry was Base plus Frame.
	Base   Register
	Frame  int64
	Result Result
	// Emulated is false where the kernel has to single-step.
	Emulated bool
	// Equals is the constant that a register has to equal for this exit to be
	// taken, where the exit is such a test and nothing more.
	Equals *int32
}

// A Result says where the low 32 bits of the return value are at an [Exit].
type Result struct {
	Place Place
	// Number is the register, the constant, or the distance below the entry's stack pointer.
	Number int64
}

// A Place is the kind of a [Result].
type Place uint8

// The places of a result.
const (
	InRegister Place = iota
	IsConstant
	OnStack
)

const (
	maxTailSteps = 48
	maxExits     = 64
	// maxFrame and maxNumber are what a probe's cookie can hold.
	maxFrame  = 8 << 16
	maxNumber = 1 << 16
)

// Exits returns probes of which every return passes one.
// A tail call into another library, or through a pointer, passes none.
func (b *Body) Exits() []Exit {
	var exits []Exit
	for i, n := range b.nodes {
		if n.flow != flowReturn || n.address == b.entry {
			continue
		}
		found, ok := b.exitsBefore(i, nil)
		if !ok || len(found) > maxExits {
			found = []Exit{{Address: n.address, When: Always, Base: RSP}}
		}
		exits = append(exits, found...)
	}
	return exits
}

// exitsBefore covers every way into node i, from which tail leads to the return.
// It prefers the jumps that lead there, which are emulated, to the node itself.
func (b *Body) exitsBefore(i int, tail []instruction) ([]Exit, bool) {
	in := b.instruction(i)
	if in.Op != x86asm.RET {
		tail = append([]instruction{in}, tail...)
	}
	here, ok := b.describe(tail)
	if !ok || in.address == b.entry { // The first instruction is kept for the entry's probe.
		return nil, false
	}
	if earlier, ok := b.exitsInto(i, here, tail); ok {
		return earlier, true
	}
	here.Address = in.address
	return []Exit{here}, in.probeable()
}

func (b *Body) exitsInto(i int, here Exit, tail []instruction) ([]Exit, bool) {
	address := b.nodes[i].address
	if b.cases[address] || len(tail) >= maxTailSteps || b.strayJumps && b.mayBeCase(i) {
		return nil, false
	}
	var exits []Exit
	for _, from := range b.jumpsTo[address] {
		exit, ok := b.exitOnJump(from, here, true)
		if !ok {
			return nil, false
		}
		exits = append(exits, exit)
	}
	switch {
	case !b.fallsInto(i):
		// Without any known way in, this is padding before a label, or code that only the unwinder reaches.
		return exits, len(exits) > 0 || tail != nil && tail[0].Op == x86asm.NOP
	case b.nodes[i-1].flow == flowBranch:
		exit, ok := b.exitOnJump(i-1, here, false)
		return append(exits, exit), ok
	default:
		earlier, ok := b.exitsBefore(i-1, tail)
		return append(exits, earlier...), ok
	}
}

// mayBeCase reports whether a switch whose table was not found could jump to
// node i. Only the inside of an epilogue is safe from that.
func (b *Body) mayBeCase(i int) bool {
	return !b.fallsInto(i) || b.instruction(i-1).Op != x86asm.POP
}

// exitOnJump moves an exit back onto a jump that leads to it, when taken or when not.
func (b *Body) exitOnJump(from int, exit Exit, taken bool) (Exit, bool) {
	in := b.instruction(from)
	exit.Address, exit.Emulated = in.address, in.emulated()
	if in.Op == x86asm.JMP {
		return exit, in.probeable() && in.address != b.entry
	}
	condition, ok := jumpConditions[in.Op]
	if exit.When = condition; !taken {
		exit.When ^= 1
	}
	if exit.When == whenEqual && b.fallsInto(from) && len(b.jumpsTo[in.address]) == 0 {
		test := b.instruction(from - 1)
		_, register := test.Args[0].(x86asm.Reg)
		if constant, ok := test.Args[1].(x86asm.Imm); ok && register && test.Op == x86asm.CMP {
			exit.Equals = new(int32(constant))
		}
	}
	// In a loop the probe would fire on every turn, and a polling loop turns millions of times.
	return exit, ok && exit.Emulated && !b.inLoop(from)
}

// describe follows the code before a return, and says where the frame and the result are at its start.
func (b *Body) describe(tail []instruction) (Exit, bool) {
	b.image.Spend(maxInstructionBytes * len(tail))
	stores := false
	m := newMachine(b.image, func(access Access) { stores = stores || access.Kind == Store })
	if slices.ContainsFunc(tail, func(in instruction) bool { return !m.step(&in) || in.narrows() }) || stores {
		return Exit{}, false
	}
	frame := m.registers[RSP]
	base, ok := frame.register()
	if !ok || base != RSP && base != RBP || frame.Offset < 0 || frame.Offset >= maxFrame || frame.Offset%8 != 0 {
		return Exit{}, false
	}
	result, ok := locateResult(m.registers[RAX], frame)
	return Exit{When: Always, Base: base, Frame: frame.Offset, Result: result}, ok
}

// narrows reports whether the instruction widens fewer than 32 bits, which values do not track.
func (in *instruction) narrows() bool { return in.Op == x86asm.MOVZX || in.Op == x86asm.MOVSX }

func locateResult(value, frame Value) (Result, bool) {
	if register, ok := value.register(); ok {
		return Result{InRegister, int64(register)}, value.Offset == 0 && register < 16
	}
	if value.isConstant() {
		return Result{IsConstant, value.Offset}, value.Offset >= 0 && value.Offset < maxNumber
	}
	address, loaded := value.Source()
	below, ok := frame.From(address)
	return Result{OnStack, below}, loaded && ok && below > 0 && below < maxNumber
}
