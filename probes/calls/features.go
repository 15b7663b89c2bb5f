package calls

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/internal/helper"
)

// HaveMultiLinks reports whether the kernel has uprobe_multi with a filter that covers all threads of a process.
var HaveMultiLinks = sync.OnceValue(func() bool {
	if bpf.Disabled("uprobe_multi") || !bpf.HaveCookies() || features.HaveBPFLinkUprobeMulti() != nil {
		return false
	}
	program, err := emptyProgram(ebpf.AttachTraceUprobeMulti)
	if err != nil {
		return false
	}
	defer func() { _ = program.Close() }()
	root, err := link.OpenExecutable("/")
	if err != nil {
		return false
	}
	// The series that mended the filter (46ba0e49b642) also made the kernel refuse
	// a negative pid before it looks at the path.
	_, err = root.UprobeMulti(nil, program, &link.UprobeMultiOptions{Addresses: []uint64{1}, PID: math.MaxUint32})
	return errors.Is(err, unix.EINVAL)
})

func attachType() ebpf.AttachType {
	if HaveMultiLinks() {
		return ebpf.AttachTraceUprobeMulti
	}
	return ebpf.AttachNone
}

func emptyProgram(attach ebpf.AttachType) (*ebpf.Program, error) {
	return ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Kprobe, AttachType: attach, License: "MIT",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
}

// ReturnProbesAreSafe reports whether a return probe leaves a process with a
// seccomp filter alive. Some kernels return through a system call that the
// filter sees and kills (CVE-2025-21834).
var ReturnProbesAreSafe = sync.OnceValue(func() bool {
	if bpf.Disabled("uretprobe") {
		return false
	}
	progress, _ := seccompCommand().Output() // On most kernels the child ends with SIGILL.
	return string(progress) == "filtering" || string(progress) == "filtering, filtered, absent"
})

// sysUretprobe is its number on x86-64; no other architecture has the call.
const sysUretprobe = 335

// The system call raises SIGILL wherever it gets through to the kernel from ordinary code.
var seccompCommand = helper.Register("seccomp", func() {
	filtered := make(chan bool)
	go func() {
		runtime.LockOSThread() // The filter binds this thread alone.
		if refuseReturnCall() == nil {
			fmt.Print("filtering")
			_, _, _ = unix.RawSyscall(sysUretprobe, 0, 0, 0)
		}
		filtered <- true
	}()
	<-filtered
	fmt.Print(", filtered")
	if _, _, errno := unix.RawSyscall(sysUretprobe, 0, 0, 0); errno == unix.ENOSYS {
		fmt.Print(", absent")
	}
})

func refuseReturnCall() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: sysUretprobe, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
