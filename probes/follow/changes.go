package follow

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

func (f *Follower) apply(change bpf.FollowChange) {
	id, time := trace.ProcessID(change.Process), int64(change.TimeNs)
	name := unix.ByteSliceToString(change.Name[:])
	switch change.Kind {
	case bpf.FollowChangeKindCHANGE_FORK:
		f.addChild(id, trace.ProcessID(change.Parent), name, time)
	case bpf.FollowChangeKindCHANGE_EXIT:
		f.exit(id, time)
	case bpf.FollowChangeKindCHANGE_MOVE:
		f.move(id, time)
	case bpf.FollowChangeKindCHANGE_EXEC:
		f.update(id, func(p *process) {
			p.Name, p.veiled = name, p.veiled || change.Veiled
			if f.scope != nil {
				p.setOwner(change.Owner, time)
			}
		})
		if change.Held || !f.lanes.isFull(id) {
			f.later(id, func() {
				f.release(id)
				f.identify(id)
				f.probeNewCode(&change)
			})
		}
	default:
		// A scan that is waiting already will find this code too.
		if change.Held || !f.lanes.isFull(id) {
			f.later(id, func() { f.probeNewCode(&change) })
		}
	}
}

func (f *Follower) release(id trace.ProcessID) {
	if f.watcher != nil {
		f.watcher.Release(id)
		_ = f.objects.Probed.Delete(uint32(id.PID())) // It is absent for most.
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
	if !arrival.Inherited && f.objects.PlainFiles.Lookup(change.File, &known) == nil {
		return
	}
	if mappings := f.scan(id, arrival); !arrival.Inherited {
		f.judgeFile(change, arrival, mappings)
	}
}

// judgeFile notes whether the file that was mapped holds anything to probe.
func (f *Follower) judgeFile(change *bpf.FollowChange, arrival Arrival, mappings []Mapping) {
	// Otherwise only a stopped process shows that what lies at the address is still that file.
	// On a shared node that will not do: one user could hide a library from the tracing of others.
	proven := arrival.Unheld == 0 && f.scope == nil
	if i := slices.IndexFunc(mappings, func(m Mapping) bool { return m.key() == change.File }); i >= 0 {
		mappings, proven = mappings[i:i+1], true
	} else if change.Kind == bpf.FollowChangeKindCHANGE_MAP {
		mappings = slices.DeleteFunc(mappings, func(m Mapping) bool { return change.Address < m.Start || change.Address >= m.End })
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	switch {
	case slices.ContainsFunc(mappings, isProbed):
		f.probedFiles[change.File] = true
	case len(mappings) > 0 && proven:
		_ = f.objects.PlainFiles.Put(change.File, uint8(0)) // Without the entry, the file is only looked at again.
	case len(mappings) == 0 && f.probedFiles[change.File]:
		gap := trace.Gap{Process: trace.ProcessID(change.Process), Start: int64(change.TimeNs), End: probes.Now(), Cause: "it ended before it was probed"}
		f.batch.Gaps = append(f.batch.Gaps, gap)
	}
}

// key numbers the device as the kernel does inside.
func (m Mapping) key() bpf.FollowFileKey {
	const minorBits = 20
	return bpf.FollowFileKey{Inode: m.Inode, Size: m.Size, Device: uint64(unix.Major(m.Device))<<minorBits | uint64(unix.Minor(m.Device))}
}

func isProbed(mapping Mapping) bool { return mapping.Probed }

func (f *Follower) scan(id trace.ProcessID, arrival Arrival) []Mapping {
	// The pid of one that has exited may be another's by now.
	if p, ok := f.process(id); f.watcher == nil || !ok || p.End != 0 {
		return nil
	}
	arrival.Budget = f.budgetOf(id)
	mappings := f.watcher.Scan(id, arrival)
	if !slices.ContainsFunc(mappings, isProbed) {
		return mappings
	}
	if err := f.objects.Probed.Put(uint32(id.PID()), uint8(1)); err != nil {
		f.notify("the children of pid %d may be probed late: %v", id.PID(), err)
	}
	if p, _ := f.process(id); !p.origin.Probed || p.FromBirth && arrival.Unheld != 0 {
		// The scan may have met a program whose exec is not reported yet, and a node places a process when it is first probed.
		rank, world, _ := placeInJob(id.PID())
		f.update(id, func(p *process) {
			if p.Rank == trace.None && !p.rankIsKnown {
				p.Rank, p.World = rank, world
			}
			p.origin.Probed, p.FromBirth = true, p.FromBirth && arrival.Unheld == 0
		})
	}
	return mappings
}
