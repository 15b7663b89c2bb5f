// Package unwind walks x86-64 stacks by the .eh_frame tables of their code, so it needs no frame pointers.
package unwind

import (
	"encoding/binary"
	"errors"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/op"
)

// A Register is numbered as DWARF does.
type Register uint8

// The registers.
const (
	RAX Register = iota
	RDX
	RCX
	RBX
	RSI
	RDI
	RBP
	RSP
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
	PC
)

const (
	wordBytes   = 8
	calleeSaved = 1<<RBX | 1<<RBP | 1<<R12 | 1<<R13 | 1<<R14 | 1<<R15
	maxFrames   = 256
)

// Registers holds the values that are known.
type Registers struct {
	values [PC + 1]uint64
	known  uint32
}

// Set makes a register known.
func (r *Registers) Set(register Register, value uint64) {
	r.values[register], r.known = value, r.known|1<<register
}

// Get returns a register, if it is known.
func (r *Registers) Get(register Register) (uint64, bool) {
	return r.values[min(register, PC)], register <= PC && r.known>>register&1 != 0
}

// A Frame is one function's part of a stack.
type Frame struct {
	Registers
	// Interrupted is true where PC is the next instruction to run, and false where it is a return address.
	Interrupted bool
	// Function is the start of the function, or of its split-off part. It is 0 where that is unknown.
	Function uint64
	// CFA is the stack pointer before the function was called, or 0 where that is unknown.
	CFA uint64
}

// PC returns where the function stands.
func (f *Frame) PC() uint64 { return f.values[PC] }

// SP returns the function's stack pointer.
func (f *Frame) SP() uint64 { return f.values[RSP] }

// Within returns an address inside the instruction that the function stands at.
func (f *Frame) Within() uint64 {
	if f.Interrupted {
		return f.PC()
	}
	return f.PC() - 1
}

// Code gives the table of the code at an address, or nil, and what the process adds to that file's addresses.
type Code func(address uint64) (table *Table, bias uint64)

// Memory gives a word of the stack.
type Memory func(address uint64) (word uint64, ok bool)

// Walk appends the frames from the given one outwards. It reports whether they reach the thread's start.
func Walk(frames []Frame, from Frame, code Code, memory Memory) (_ []Frame, whole bool) {
	for range maxFrames {
		var r *row
		table, bias := code(from.Within())
		if table != nil {
			r = table.rowAt(from.Within() - bias)
		}
		if r == nil {
			return append(frames, from), false
		}
		from.Function, from.CFA = r.function+bias, r.frameAddress(&from, memory)
		if frames = append(frames, from); r.outermost {
			return frames, true
		}
		caller := r.caller(&from, memory)
		// A signal's handler may run on another stack.
		if _, ok := caller.Get(PC); !ok || from.CFA == 0 || caller.SP() <= from.SP() && !r.signal {
			return frames, false
		}
		from = caller
	}
	return frames, false
}

func (r *row) frameAddress(f *Frame, memory Memory) uint64 {
	if r.cfa.Rule != frame.RuleCFA {
		return evaluate(r.cfa.Expression, f, memory)
	}
	if base, ok := f.Get(Register(min(r.cfa.Reg, uint64(PC)+1))); ok {
		return base + uint64(r.cfa.Offset)
	}
	return 0
}

func (r *row) caller(f *Frame, memory Memory) Frame {
	caller := Frame{Registers: f.Registers, Interrupted: r.signal}
	caller.known &= calleeSaved
	caller.Set(RSP, f.CFA)
	for _, saved := range r.saved {
		var value uint64
		var ok bool
		switch saved.Rule {
		case frame.RuleOffset:
			value, ok = memory(f.CFA + uint64(saved.Offset))
		case frame.RuleExpression:
			value, ok = memory(evaluate(saved.Expression, f, memory))
		case frame.RuleRegister:
			value, ok = f.Get(Register(min(saved.Reg, uint64(PC)+1)))
		}
		if caller.known &^= 1 << saved.Register; ok {
			caller.Set(saved.Register, value)
		}
	}
	return caller
}

// maxExpression is far more than the expressions of PLTs, signal frames and realigned stacks need.
const maxExpression = 64

var errUnreadable = errors.New("unreadable")

// evaluate returns 0 where the expression needs something that is unknown.
func evaluate(expression []byte, f *Frame, memory Memory) (address uint64) {
	if len(expression) > maxExpression {
		return 0
	}
	defer func() { _ = recover() }() // The interpreter panics on a division by zero, among others.
	registers := op.DwarfRegisters{CFA: int64(f.CFA), ByteOrder: binary.LittleEndian}
	for register := range PC + 1 {
		if value, ok := f.Get(register); ok {
			registers.AddReg(uint64(register), op.DwarfRegisterFromUint64(value))
		}
	}
	result, _, err := op.ExecuteStackProgram(registers, expression, wordBytes, func(into []byte, at uint64) (int, error) {
		word, ok := memory(at)
		if !ok {
			return 0, errUnreadable
		}
		return copy(into, binary.LittleEndian.AppendUint64(nil, word)), nil
	})
	if err != nil {
		return 0
	}
	return uint64(result)
}

// A Copy is a stretch of a stack.
type Copy struct {
	Start uint64
	Bytes []byte
}

// Word implements [Memory].
func (c *Copy) Word(address uint64) (uint64, bool) {
	if offset := address - c.Start; offset < uint64(len(c.Bytes)) && offset+wordBytes <= uint64(len(c.Bytes)) {
		return binary.LittleEndian.Uint64(c.Bytes[offset:]), true
	}
	return 0, false
}
