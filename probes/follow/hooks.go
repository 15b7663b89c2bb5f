package follow

import (
	"fmt"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
)

// functionHooks see new code at no cost to other system calls, where the kernel lets its functions be traced.
var functionHooks = []string{bpf.FollowProgOnMmap, bpf.FollowProgOnNewTask}

func (f *Follower) load() error {
	spec, err := bpf.LoadFollow()
	if err != nil {
		return err
	}
	if !bpf.HaveFexit() {
		for _, name := range functionHooks {
			delete(spec.Programs, name)
		}
	}
	if f.loaded, err = f.shared.LoadAll(spec); err != nil {
		return err
	}
	return f.loaded.Assign(&f.objects)
}

func (f *Follower) hook(tracepoint, program string) error {
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: f.loaded.Programs[program]})
	if err != nil {
		return fmt.Errorf("attach to tracepoint %s: %w", tracepoint, err)
	}
	f.links = append(f.links, attached)
	return nil
}

// hookNewCode has the kernel report each mapping of code, and each child before it runs.
func (f *Follower) hookNewCode() error {
	if bpf.HaveFexit() && f.hookFunctions() {
		return nil
	}
	attached, err := link.AttachTracing(link.TracingOptions{Program: f.loaded.Programs[bpf.FollowProgOnSyscallExit]})
	if err != nil {
		return fmt.Errorf("attach to tracepoint sys_exit: %w", err)
	}
	f.links = append(f.links, attached)
	return nil
}

// hookFunctions reports whether the hooks work, which they do not where the kernel's compiler has inlined its functions.
func (f *Follower) hookFunctions() (sawMmap bool) {
	var links []link.Link
	for _, name := range functionHooks {
		if attached, err := link.AttachTracing(link.TracingOptions{Program: f.loaded.Programs[name]}); err == nil {
			links = append(links, attached)
		}
	}
	_, _, _ = unix.Syscall6(unix.SYS_MMAP, 0, 0, 0, 0, 0, 0) // It is refused, which the hook sees too.
	if len(links) < len(functionHooks) || f.objects.SawMmap.Get(&sawMmap) != nil || !sawMmap {
		bpf.CloseTogether(links)
		return false
	}
	f.links = append(f.links, links...)
	return true
}

// lostChanges counts those that found no room, and the times that a hook did not run because another task was preempted in it.
func (f *Follower) lostChanges() (lost uint64, err error) {
	if err := f.objects.LostChanges.Get(&lost); err != nil || !bpf.HaveFexit() {
		return lost, err
	}
	for _, name := range functionHooks {
		stats, err := f.loaded.Programs[name].Stats()
		if err != nil {
			return 0, err
		}
		lost += stats.RecursionMisses
	}
	return lost, nil
}
