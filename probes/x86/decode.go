// Package x86 reads machine code, never running it, to learn where probes can
// go and where a library keeps the fields that its accessors return.
package x86

import (
	"bytes"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// An Image is a program or library as it lies in memory, by its link-time addresses.
type Image interface {
	// Bytes returns up to size bytes at address, and fewer where the file's contents end.
	Bytes(address uint64, size int) []byte
	// ReadOnly reports whether the bytes at address never change.
	ReadOnly(address uint64) bool
	// FunctionAt returns the bounds of the function, or the split-off part of one, around address.
	FunctionAt(address uint64) (start, end uint64, ok bool)
	// PointerAt returns where a relocated slot points, if that is within the image.
	PointerAt(slot uint64) (target uint64, ok bool)
	// ImportAt names the symbol of another library that a slot points to, or returns "".
	ImportAt(slot uint64) string
	// Spend books work beyond reading. Once it returns false, the image reads as empty and no result counts.
	Spend(work int) bool
}

const maxInstructionBytes = 15

var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

type instruction struct {
	x86asm.Inst
	address uint64
	// first is the first byte, which tells whether there is a prefix.
	first byte
}

func decode(code []byte, address uint64) (instruction, error) {
	if bytes.HasPrefix(code, endbr64) {
		return instruction{x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, address, code[0]}, nil
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Op == 0 { // Op 0 is a prefix before something that the decoder does not know.
		return instruction{}, fmt.Errorf("unknown instruction at %#x", address)
	}
	return instruction{inst, address, code[0]}, nil
}

func decodeAt(image Image, address uint64) (instruction, error) {
	return decode(image.Bytes(address, maxInstructionBytes), address)
}

func (in *instruction) next() uint64 { return in.address + uint64(in.Len) }

// A Condition is the low four bits of a conditional jump's opcode. Flipping bit 0 negates it.
type Condition uint8

// Always is the condition of an exit that every pass takes.
const Always Condition = 16

const whenEqual Condition = 4

var jumpConditions = map[x86asm.Op]Condition{
	x86asm.JO: 0, x86asm.JNO: 1, x86asm.JB: 2, x86asm.JAE: 3, x86asm.JE: 4, x86asm.JNE: 5,
	x86asm.JBE: 6, x86asm.JA: 7, x86asm.JS: 8, x86asm.JNS: 9, x86asm.JP: 10, x86asm.JNP: 11,
	x86asm.JL: 12, x86asm.JGE: 13, x86asm.JLE: 14, x86asm.JG: 15,
}

// emulated reports whether the kernel performs the instruction itself when a
// probe is on it, which is about four times cheaper than single-stepping it.
// The list is that of branch_setup_xol_ops and push_setup_xol_ops in
// arch/x86/kernel/uprobes.c.
func (in *instruction) emulated() bool {
	switch first := in.first; {
	case first >= 0x50 && first <= 0x57, first >= 0x70 && first <= 0x7f:
		return true
	case first == 0x41:
		_, register := in.Args[0].(x86asm.Reg)
		return in.Op == x86asm.PUSH && register && in.Len == 2
	case first == 0x0f:
		_, conditional := jumpConditions[in.Op]
		return conditional
	default:
		return first == 0xe8 || first == 0xe9 || first == 0xeb
	}
}

// probeable reports whether the kernel accepts a probe here; it refuses lock and most segment prefixes.
func (in *instruction) probeable() bool {
	for _, prefix := range in.Prefix {
		switch byte(prefix) {
		case 0x26, 0x2e, 0x36, 0x3e, 0xf0:
			return false
		}
	}
	return true
}

// target returns where a jump or call goes, looking through the image's own GOT slots.
func (in *instruction) target(image Image) (uint64, bool) {
	if relative, ok := in.Args[0].(x86asm.Rel); ok {
		return in.next() + uint64(int64(relative)), true
	}
	if slot, ok := in.ripRelative(0); ok {
		return image.PointerAt(slot)
	}
	return 0, false
}

func (in *instruction) ripRelative(argument int) (uint64, bool) {
	memory, ok := in.Args[argument].(x86asm.Mem)
	return in.next() + uint64(displacement(memory)), ok && memory.Base == x86asm.RIP
}

// displacement sign-extends what the decoder leaves zero-extended.
func displacement(memory x86asm.Mem) int64 { return int64(int32(memory.Disp)) }

// stubSlot returns the GOT slot that the PLT stub at address jumps through.
func stubSlot(image Image, address uint64) (uint64, bool) {
	in, err := decodeAt(image, address)
	if err == nil && in.Op == x86asm.NOP {
		in, err = decodeAt(image, in.next())
	}
	slot, ok := in.ripRelative(0)
	return slot, err == nil && ok && in.Op == x86asm.JMP
}

// throughPLT follows a PLT stub to the image's own definition. A stub that
// leads to another library gives false; any other address is returned as it is.
func throughPLT(image Image, address uint64) (uint64, bool) {
	if slot, ok := stubSlot(image, address); ok {
		return image.PointerAt(slot)
	}
	return address, true
}

// imported names the other library's function that a jump or call goes to, or returns "".
func (in *instruction) imported(image Image) string {
	slot, ok := in.ripRelative(0)
	if target, direct := in.target(image); direct && !ok {
		slot, ok = stubSlot(image, target)
	}
	if !ok {
		return ""
	}
	return image.ImportAt(slot)
}

// neverReturns reports whether the instruction calls a function of the C library that ends the program.
func (in *instruction) neverReturns(image Image) bool {
	return slices.Contains([]string{"__stack_chk_fail", "__assert_fail", "abort"}, in.imported(image))
}
