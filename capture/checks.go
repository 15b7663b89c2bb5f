package capture

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes/calls"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/probes/region"
)

// A Check is one thing that tracing needs or can use.
type Check struct {
	Name string
	// Required is false where dmbpf can do without.
	Required bool
	// Run returns an error that names what is missing, the consequence and the fix.
	Run func() error
}

const oldestKernel = "dmbpf needs Linux 5.12 or later, or a vendor's kernel with its BPF features"

// Checks lists them in order; after a required one fails, the rest mean nothing.
var Checks = []Check{
	{"x86-64 processor", true, func() error {
		return unless(runtime.GOARCH == "amd64", "tracing works on x86-64 only; recordings open anywhere")
	}},
	{"kernel type information (BTF)", true, func() error {
		_, err := os.Stat("/sys/kernel/btf/vmlinux")
		return unless(err == nil, "the kernel has no BTF (/sys/kernel/btf/vmlinux), so dmbpf cannot load its programs; "+
			"use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys")
	}},
	{"privilege", true, checkPrivilege},
	{"BPF ring buffer", true, func() error {
		return unless(features.HaveMapType(ebpf.RingBuf) == nil, "the kernel has no BPF ring buffer; "+oldestKernel)
	}},
	{"BPF functions that take pointers", true, func() error {
		return unless(bpf.HavePointerArguments(), "the kernel cannot verify BPF functions that take pointers; "+oldestKernel)
	}},
	{"uprobes", true, func() error {
		_, err := os.Stat("/sys/bus/event_source/devices/uprobe")
		return unless(err == nil, "the kernel has no uprobes; use one built with CONFIG_UPROBE_EVENTS=y")
	}},
	{"hooks on new code alone", false, func() error {
		return unless(len(follow.CodeHooks()) > 1, "every system call on the node takes 0.1 to 0.2 µs longer while dmbpf runs; "+
			"Linux 6.14 has them, and so has any kernel that lets its functions be traced")
	}},
	{"sleepable uprobes", false, func() error {
		return unless(bpf.HaveSleepableProbes(), "a call is lost or incomplete if the kernel is moving its memory just then; Linux 6.1 has them")
	}},
	{"BPF attach cookies", false, func() error {
		return unless(bpf.HaveCookies(), "each probe runs a small program more, and attaching is slower; Linux 5.15 has them")
	}},
	{"uprobe_multi links", false, func() error {
		return unless(calls.HaveMultiLinks(), "each probe needs a perf event, so attaching, detaching and sampling are slow; Linux 6.10 has the links")
	}},
	{"return probes under seccomp", false, func() error {
		return unless(calls.ReturnProbesAreSafe(), "they could kill a job here (CVE-2025-21834), so GPU calls get slower probes; Linux 6.12.14 mends that")
	}},
}

func unless(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}

func checkPrivilege() error {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("read the capabilities: %w", err)
	}
	if sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return errors.New("tracing needs root: run it with sudo (in a container, with --privileged), or ask the node's operator to run `dmbpf node`")
	}
	_ = rlimit.RemoveMemlock() // Only kernels before 5.11 count maps against that limit.
	probe, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Hash, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	if err != nil {
		return fmt.Errorf("the kernel refuses BPF to this process; run it with sudo on the host, outside any user namespace or sandbox: %w", err)
	}
	return probe.Close()
}

// Preflight returns the first required check that fails.
func Preflight() error {
	for _, check := range Checks {
		if !check.Required {
			continue
		}
		if err := check.Run(); err != nil {
			return err
		}
	}
	return nil
}

// Survey says what would be traced in one process.
func Survey(pid int) ([]calls.Found, error) {
	return calls.Survey(pid, append(Options{}.apis(), region.New(nil)))
}
