package bpf

import (
	"cmp"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// HaveSleepableProbes reports whether a probe can wait for a page of the job, and use maps that grow as it does.
// The relays that stand in for cookies cannot jump to such a program.
var HaveSleepableProbes = sync.OnceValue(func() bool {
	growing, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: 4, MaxEntries: 1, Flags: unix.BPF_F_NO_PREALLOC})
	if err != nil {
		return false
	}
	defer func() { _ = growing.Close() }()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.Kprobe, Flags: unix.BPF_F_SLEEPABLE, License: "MIT", Instructions: asm.Instructions{
		asm.LoadMapPtr(asm.R1, growing.FD()),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return(),
	}})
	return err == nil && program.Close() == nil && HaveCookies() && !Disabled("sleepable")
})

// makeSleepable lets a program's reads wait for a page that the kernel is moving or has yet to map, as the traced call
// would. A branch in C could not choose the helper, since the verifier holds even an unreachable one against a program.
func makeSleepable(program *ebpf.ProgramSpec) {
	program.Flags |= unix.BPF_F_SLEEPABLE
	var function string
	for i := range program.Instructions {
		instruction := &program.Instructions[i]
		function = cmp.Or(instruction.Symbol(), function)
		// A sample of a stack may run on into memory that the job never meant to touch.
		if instruction.IsBuiltinCall() && instruction.Constant == int64(asm.FnProbeReadUser) && function != "send_part" {
			instruction.Constant = int64(asm.FnCopyFromUser)
		}
	}
}
