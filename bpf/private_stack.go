package bpf

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// keepOnTaskStack works around a fault of Linux since 6.13 (7d1cd70d4b16). That gives a uprobe's program one stack for each CPU, though
// a second task can enter it there while the first sleeps or is preempted. The two then corrupt each other, and can crash the node.
// A program with a tail call stays on its task's stack, even if the verifier finds the call unreachable and removes it.
func keepOnTaskStack(program *ebpf.ProgramSpec) {
	skip := asm.JEq.Imm(asm.R0, 0, "")
	skip.Offset = 1
	// The first instruction carries the function's name and type.
	program.Instructions = slices.Insert(program.Instructions, 1, asm.Mov.Imm(asm.R0, 0), skip, asm.FnTailCall.Call())
}
