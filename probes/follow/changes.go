package follow

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/trace"
)

func (f *Follower) apply(change *bpf.FollowChange) {
	id, time := trace.ProcessID(change.Process), int64(change.TimeNs)
	name := unix.ByteSliceToString(change.Name[:])
	switch change.Kind {
	case bpf.FollowChangeKindCHANGE_FORK:
		f.addChild(id, trace.ProcessID(change.Parent), name, time)
	case bpf.FollowChangeKindCHANGE_EXIT:
		f.exit(id, time)
	case bpf.FollowChangeKindCHANGE_EXEC:
		if f.watcher != nil {
			f.watcher.Release(id)
			_ = f.objects.Probed.Delete(uint32(id.PID())) // It is absent for most.
		}
		f.identify(id, name)
		f.probeNewCode(change)
	default:
		f.probeNewCode(change)
	}
}

// probeNewCode has the watcher scan a process after an exec, a fork or an mmap.
func (f *Follower) probeNewCode(change *bpf.FollowChange) {
	id := trace.ProcessID(change.Process)
	arrival := Arrival{Unheld: int64(change.TimeNs), Inherited: change.Kind == bpf.FollowChangeKindCHANGE_START}
	if change.Held {
		defer f.resume(id)
		if f.awaitStop(id, change) {
			arrival.Unheld = 0
		}
	}
	var known uint8
	if f.watcher == nil || !arrival.Inherited && f.objects.PlainFiles.Lookup(change.File, &known) == nil {
		return
	}
	mappings := f.scan(id, arrival)
	if arrival.Inherited {
		return
	}
	if change.Kind == bpf.FollowChangeKindCHANGE_MAP {
		mappings = slices.DeleteFunc(mappings, func(m Mapping) bool {
			return change.Address < m.Start || change.Address >= m.End
		})
	}
	switch {
	case slices.ContainsFunc(mappings, isProbed):
		f.probedFiles[change.File] = true
	case len(mappings) > 0 && arrival.Unheld == 0:
		// Only a stopped process proves that what lies at the address is still that file.
		_ = f.objects.PlainFiles.Put(change.File, known) // Without the entry, the file is only looked at again.
	case len(mappings) == 0 && f.probedFiles[change.File]:
		gap := trace.Gap{Process: id, Start: arrival.Unheld, End: f.batch.Until, Cause: "it ended before it was probed"}
		gap.End = max(gap.End, gap.Start)
		f.batch.Gaps = append(f.batch.Gaps, gap)
	}
}

func isProbed(mapping Mapping) bool { return mapping.Probed }

func (f *Follower) scan(id trace.ProcessID, arrival Arrival) []Mapping {
	mappings := f.watcher.Scan(id, arrival)
	if !slices.ContainsFunc(mappings, isProbed) {
		return mappings
	}
	if err := f.objects.Probed.Put(uint32(id.PID()), uint8(1)); err != nil {
		f.notify("the children of pid %d may be probed late: %v", id.PID(), err)
	}
	if arrival.Unheld != 0 {
		f.update(id, func(p *process) { p.FromBirth = false })
	}
	return mappings
}
