package follow

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
)

// missPatience keeps frequent misses from costing a scan of every process at each heartbeat.
const missPatience = 250 * time.Millisecond

// CodeHooks gives the sets of programs with which this kernel can report new code, best first. See bpf/follow_code.h.
func CodeHooks() [][]string {
	everyCall := []string{bpf.FollowProgOnSyscallExit}
	switch {
	case bpf.HaveCodeTracepoints():
		return [][]string{{bpf.FollowProgOnMmapUnlock, bpf.FollowProgOnChild}, everyCall}
	case bpf.HaveFexit():
		return [][]string{{bpf.FollowProgOnMmap, bpf.FollowProgOnNewTask}, everyCall}
	}
	return [][]string{everyCall}
}

func (f *Follower) load() error {
	spec, err := bpf.LoadFollow()
	if err != nil {
		return err
	}
	usable := slices.Concat(CodeHooks()...)
	maps.DeleteFunc(spec.Programs, func(name string, program *ebpf.ProgramSpec) bool {
		return program.Type == ebpf.Tracing && !slices.Contains(usable, name)
	})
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
func (f *Follower) hookNewCode() (err error) {
	for _, hooks := range CodeHooks() {
		if err = f.tryHooks(hooks); err == nil {
			f.codeHooks, f.missless = hooks, probes.Now()
			break
		}
	}
	return err
}

func (f *Follower) tryHooks(hooks []string) error {
	var links []link.Link
	for _, name := range hooks {
		attached, err := link.AttachTracing(link.TracingOptions{Program: f.loaded.Programs[name]})
		if err != nil {
			bpf.CloseTogether(links)
			return fmt.Errorf("attach %s: %w", name, err)
		}
		links = append(links, attached)
	}
	if err := f.checkMmapIsSeen(); err != nil {
		bpf.CloseTogether(links)
		return err
	}
	f.links = append(f.links, links...)
	return nil
}

func (f *Follower) checkMmapIsSeen() error {
	var seen bool
	cleared := f.objects.SawMmap.Set(seen)
	page, mapped := unix.Mmap(-1, 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err := errors.Join(cleared, mapped, unix.Munmap(page), f.objects.SawMmap.Get(&seen)); err != nil || seen {
		return err
	}
	return errors.New("the kernel does not report new mappings")
}

// makeUpForMisses looks at every process again if a hook was skipped, as it is on a CPU where another task was preempted in it.
// Nearly always that hid nothing, so it is no loss. New code that it did hide gets a gap.
func (f *Follower) makeUpForMisses(now int64) error {
	var misses uint64
	for _, name := range f.codeHooks {
		stats, err := f.loaded.Programs[name].Stats()
		if err != nil {
			return err
		}
		misses += stats.RecursionMisses
	}
	if misses == f.misses {
		f.missless = now
	} else if now-f.missless >= int64(missPatience) {
		f.probeAll(f.missless)
		f.misses, f.missless = misses, now
	}
	return nil
}
