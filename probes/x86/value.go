package x86

import "unique"

// A Register is a general register by its number in the instruction encoding.
type Register uint8

// The registers that the calling convention names.
const (
	RAX Register = 0
	RSP Register = 4
	RBP Register = 5
)

var (
	argumentRegisters = [...]Register{7, 6, 2, 1, 8, 9}
	callerSaved       = [...]Register{0, 1, 2, 6, 7, 8, 9, 10, 11}
)

// A Value is what a register or a memory cell holds: some unknown, plus Offset.
// Values that compare equal are the same number, unless they are opaque.
type Value struct {
	base   unique.Handle[term]
	Offset int64
}

type termKind uint8

const (
	termOpaque termKind = iota
	termZero
	termImage
	termRegister
	termArgument
	termLoad
	termPair
)

type term struct {
	kind termKind
	// index numbers a register or an argument, and is the width of each half of a pair.
	index uint8
	// address is what a load read from, and the low half of a pair.
	address, high Value
}

var (
	zeroTerm  = unique.Make(term{kind: termZero})
	imageTerm = unique.Make(term{kind: termImage})
	// opaque is a value about which nothing is known.
	opaque = Value{base: unique.Make(term{})}
)

// Constant is a known number.
func Constant(number int64) Value { return Value{zeroTerm, number} }

// Argument is an unknown that stands for one of a function's arguments.
func Argument(index int) Value {
	return Value{base: unique.Make(term{kind: termArgument, index: uint8(index)})}
}

// At is a link-time address.
func At(address uint64) Value { return Value{imageTerm, int64(address)} }

func initial(register Register) Value {
	return Value{base: unique.Make(term{kind: termRegister, index: uint8(register)})}
}

func loadedFrom(address Value) Value {
	if address.isOpaque() {
		return opaque
	}
	return Value{base: unique.Make(term{kind: termLoad, address: address})}
}

// pair is two values side by side, as compilers join neighbouring stores.
func pair(low, high Value, halfBytes uint8) Value {
	return Value{base: unique.Make(term{termPair, halfBytes, low, high})}
}

func (v Value) isOpaque() bool   { return v.base == opaque.base }
func (v Value) isConstant() bool { return v.base == zeroTerm }

// Plus adds a number to v.
func (v Value) Plus(offset int64) Value {
	if v.isOpaque() {
		return opaque
	}
	return Value{v.base, v.Offset + offset}
}

// From returns v's distance from base, if that is a known number.
func (v Value) From(base Value) (int64, bool) {
	return v.Offset - base.Offset, v.base == base.base && !v.isOpaque()
}

// InImage returns v as a link-time address, if it is one.
func (v Value) InImage() (uint64, bool) { return uint64(v.Offset), v.base == imageTerm }

// Pointer takes v as (*address + Offset) and returns that address.
func (v Value) Pointer() (address Value, ok bool) {
	base := v.base.Value()
	if base.kind != termLoad {
		return opaque, false
	}
	return base.address, true
}

// Source returns the address that v was read from, if it is unchanged since.
func (v Value) Source() (address Value, ok bool) {
	address, ok = v.Pointer()
	return address, ok && v.Offset == 0
}

func (v Value) register() (Register, bool) {
	base := v.base.Value()
	return Register(base.index), base.kind == termRegister
}

func sum(a, b Value) Value {
	switch {
	case b.isConstant():
		return a.Plus(b.Offset)
	case a.isConstant():
		return b.Plus(a.Offset)
	}
	return opaque
}

func product(a, b Value) Value {
	switch {
	case a.isConstant() && b.isConstant():
		return Constant(a.Offset * b.Offset)
	case a == Constant(0), b == Constant(1):
		return a
	case b == Constant(0), a == Constant(1):
		return b
	}
	return opaque
}

// truncated keeps the low bytes of a constant. An unknown stays as it is: its
// width is not tracked, so a caller that cares checks the instruction's.
func (v Value) truncated(size int) Value {
	if v.isConstant() && size < 8 {
		v.Offset &= 1<<(8*size) - 1
	}
	return v
}

func (v Value) signExtended(size int) Value {
	if v.isConstant() && size < 8 {
		shift := 64 - 8*size
		v.Offset = v.Offset << shift >> shift
	}
	return v
}
