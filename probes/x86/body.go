package x86

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Limits on one function together with all that it jumps to.
const (
	maxBodyBytes    = 1 << 20
	maxTableEntries = 4096
	// visitWork is what it counts to follow the flow through one instruction.
	visitWork = 8
)

type flow uint8

const (
	flowNext flow = iota
	flowBranch
	flowJump
	// flowComputed is a jump through a register: a switch, or a tail call that cannot be followed.
	flowComputed
	flowReturn
	flowStop
)

type node struct {
	address, target uint64
	size            uint8
	flow            flow
	// leaves is true for a jump whose target lies in another library.
	leaves bool
}

// A Body is the control flow of a function, with its split-off parts and the functions that it tail-calls.
type Body struct {
	image Image
	entry uint64
	nodes []node
	// jumpsTo lists the nodes that jump directly to an address.
	jumpsTo map[uint64][]int
	// cases holds every address that a switch might jump to.
	cases map[uint64]bool
	// strayJumps is true where a computed jump may go to places that are not in cases.
	strayJumps bool
}

// ReadBody decodes the function at entry. It fails on any doubt about where an instruction begins.
func ReadBody(image Image, entry uint64) (*Body, error) {
	b := &Body{image: image, entry: entry, jumpsTo: map[uint64][]int{}, cases: map[uint64]bool{}}
	var tables []uint64
	read, total := map[uint64]bool{}, uint64(0)
	for pending := []uint64{entry}; len(pending) > 0; pending = pending[1:] {
		start, end, ok := image.FunctionAt(pending[0])
		if !ok {
			return nil, fmt.Errorf("no function is known at %#x", pending[0])
		}
		if read[start] {
			continue
		}
		read[start] = true
		if total += end - start; total > maxBodyBytes {
			return nil, errors.New("the function is too large")
		}
		outside, constants, err := b.sweep(start, end)
		if err != nil {
			return nil, err
		}
		pending, tables = append(pending, outside...), append(tables, constants...)
	}
	slices.SortFunc(b.nodes, func(x, y node) int { return cmp.Compare(x.address, y.address) })
	return b, b.connect(tables)
}

// sweep decodes one stretch of code. It returns the jump targets outside it, and the addresses that it takes.
func (b *Body) sweep(start, end uint64) (outside, constants []uint64, err error) {
	code := b.image.Bytes(start, int(end-start))
	if len(code) != int(end-start) {
		return nil, nil, fmt.Errorf("the function at %#x is cut short", start)
	}
	for address := start; address < end; {
		in, err := decode(code[address-start:], address)
		if err != nil {
			return nil, nil, err
		}
		n := classify(b.image, &in)
		if n.target != 0 && (n.target < start || n.target >= end) {
			target, local := throughPLT(b.image, n.target)
			if n.target, n.leaves = target, !local; local {
				outside = append(outside, target)
			}
		}
		if constant, ok := in.ripRelative(1); ok && in.Op == x86asm.LEA {
			constants = append(constants, constant)
		}
		b.nodes = append(b.nodes, n)
		address = in.next()
	}
	return outside, constants, nil
}

func classify(image Image, in *instruction) node {
	n := node{address: in.address, size: uint8(in.Len)}
	_, relative := in.Args[0].(x86asm.Rel)
	switch {
	case in.Op == x86asm.RET:
		n.flow = flowReturn
	case in.Op == x86asm.UD2 || in.Op == x86asm.HLT || in.Op == x86asm.CALL && in.neverReturns(image):
		n.flow = flowStop
	case in.Op == x86asm.JMP:
		var known bool
		n.target, known = in.target(image)
		_, throughSlot := in.ripRelative(0)
		if n.flow, n.leaves = flowJump, !known; !known && !throughSlot {
			n.flow = flowComputed
		}
	case relative && in.Op != x86asm.CALL:
		n.flow = flowBranch
		n.target, _ = in.target(image)
	}
	return n
}

func (b *Body) connect(tables []uint64) error {
	computed := false
	for i, n := range b.nodes {
		computed = computed || n.flow == flowComputed
		if n.leaves || n.flow != flowBranch && n.flow != flowJump {
			continue
		}
		if _, ok := b.index(n.target); !ok {
			return fmt.Errorf("the jump at %#x lands inside an instruction", n.address)
		}
		b.jumpsTo[n.target] = append(b.jumpsTo[n.target], i)
	}
	if _, ok := b.index(b.entry); !ok {
		return fmt.Errorf("the entry %#x lies inside an instruction", b.entry)
	}
	if computed {
		for _, table := range tables {
			b.readTable(table)
		}
		b.strayJumps = len(b.cases) == 0
	}
	return nil
}

// readTable takes any address for a switch table of position-independent code.
// Too many cases only make probes slower, never wrong.
func (b *Body) readTable(table uint64) {
	for i := range uint64(maxTableEntries) {
		entry := b.image.Bytes(table+4*i, 4)
		if len(entry) < 4 {
			return
		}
		target := table + uint64(int64(int32(binary.LittleEndian.Uint32(entry))))
		if _, ok := b.index(target); !ok {
			return
		}
		b.cases[target] = true
	}
}

func (b *Body) index(address uint64) (int, bool) {
	return slices.BinarySearchFunc(b.nodes, address, func(n node, address uint64) int {
		return cmp.Compare(n.address, address)
	})
}

// Returns reports whether the function has a return of its own, as a trampoline into another library has not.
func (b *Body) Returns() bool {
	return slices.ContainsFunc(b.nodes, func(n node) bool { return n.flow == flowReturn })
}

// fallsInto reports whether the node before i runs on into it.
func (b *Body) fallsInto(i int) bool {
	if i == 0 {
		return false
	}
	before := b.nodes[i-1]
	return before.flow <= flowBranch && before.address+uint64(before.size) == b.nodes[i].address
}

// inLoop reports whether node i can be reached from itself.
func (b *Body) inLoop(i int) bool {
	seen := map[int]bool{}
	pending := b.successors(nil, i)
	for len(pending) > 0 {
		last := len(pending) - 1
		next := pending[last]
		if pending = pending[:last]; next == i {
			return true
		}
		if !seen[next] {
			seen[next] = true
			pending = b.successors(pending, next)
		}
	}
	return false
}

func (b *Body) successors(into []int, i int) []int {
	if !b.image.Spend(visitWork) {
		return into
	}
	if i+1 < len(b.nodes) && b.fallsInto(i+1) {
		into = append(into, i+1)
	}
	if target, ok := b.index(b.nodes[i].target); ok {
		into = append(into, target)
	}
	if b.nodes[i].flow == flowComputed && b.image.Spend(len(b.cases)) {
		for address := range b.cases {
			target, _ := b.index(address)
			into = append(into, target)
		}
	}
	return into
}

func (b *Body) instruction(i int) instruction {
	in, _ := decodeAt(b.image, b.nodes[i].address) // The sweep has decoded it before.
	return in
}
