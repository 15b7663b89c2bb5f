package bpf

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"
)

// Disabled reports whether DMBPF_DISABLE names a kernel feature, which forces the fallback for it.
func Disabled(feature string) bool {
	return slices.Contains(strings.Split(os.Getenv("DMBPF_DISABLE"), ","), feature)
}

// HaveCookies reports whether a probe can carry an attach cookie.
var HaveCookies = haveHelper("cookies", asm.FnGetAttachCookie)

var haveTaskPtRegs = haveHelper("task_pt_regs", asm.FnTaskPtRegs)

func haveHelper(feature string, helper asm.BuiltinFunc) func() bool {
	return sync.OnceValue(func() bool {
		return !Disabled(feature) && features.HaveProgramHelper(ebpf.Kprobe, helper) == nil
	})
}

// KernelHas reports whether the kernel's BTF names a function or a type.
func KernelHas(name string) bool {
	kernel, err := KernelTypes.Kernel()
	if err == nil {
		_, err = kernel.AnyTypesByName(name)
	}
	return err == nil
}

// HaveCodeTracepoints reports whether a program can signal the child of a fork, and watch the lock on a process's mappings.
// That tracepoint must be the later one, without an argument for which the kernel spells out a cgroup's path each time.
func HaveCodeTracepoints() bool {
	kernel, err := KernelTypes.Kernel()
	var event *btf.Struct
	return err == nil && !Disabled("signal_task") && KernelHas("bpf_send_signal_task") && kernel.TypeByName("trace_event_raw_mmap_lock", &event) == nil &&
		slices.ContainsFunc(event.Members, func(m btf.Member) bool { return m.Name == "memcg_id" })
}

// HaveFexit reports whether the kernel takes programs for the returns of its own functions.
var HaveFexit = sync.OnceValue(func() bool {
	trial, err := ebpf.NewCollectionWithOptions(&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{"trial": {
		Type: ebpf.Tracing, AttachType: ebpf.AttachTraceFExit, AttachTo: "schedule_tail", License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}}}, ebpf.CollectionOptions{Cache: KernelTypes})
	if err == nil {
		trial.Close()
	}
	return err == nil && !Disabled("fexit")
})

// HavePointerArguments reports whether the verifier checks a function that takes pointers on its own (e5069b9c23b3).
// Otherwise it would follow every path through every call, and the decoders have too many.
func HavePointerArguments() bool {
	number := &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	function := func(name string, first asm.Instruction, arguments ...btf.FuncParam) asm.Instruction {
		signature := &btf.FuncProto{Return: number, Params: arguments}
		return btf.WithFuncMetadata(first.WithSymbol(name), &btf.Func{Name: name, Type: signature, Linkage: btf.GlobalFunc})
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Kprobe, License: "MIT", Instructions: asm.Instructions{
		function("caller", asm.Mov.Imm(asm.R1, 0)),
		asm.Call.Label("callee"),
		asm.Return(),
		function("callee", asm.Mov.Imm(asm.R0, 0), btf.FuncParam{Name: "pointer", Type: &btf.Pointer{Target: number}}),
		asm.Return(),
	}})
	return err == nil && program.Close() == nil
}
