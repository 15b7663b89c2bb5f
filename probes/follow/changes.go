package follow

import (
	"cmp"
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
		f.endGapAtExec(id, time)
		f.laterIfRoom(&change, func() {
			f.replaceProgram(id)
			f.probeNewCode(&change)
		})
	default:
		if change.Unaffordable {
			f.probeIfItLasts(id, time)
		} else {
			f.laterIfRoom(&change, func() { f.probeNewCode(&change) })
		}
	}
}

// laterIfRoom queues the work on a change. One scan stands in for all that find the lane full.
func (f *Follower) laterIfRoom(change *bpf.FollowChange, work func()) {
	id := trace.ProcessID(change.Process)
	if change.Held || !f.lanes.isFull(id) {
		f.later(id, work)
		return
	}
	f.mutex.Lock()
	hasExec, isQueued := f.overflowed[id]
	f.overflowed[id] = hasExec || change.Kind == bpf.FollowChangeKindCHANGE_EXEC
	f.mutex.Unlock()
	if !isQueued {
		f.later(id, func() { f.catchUp(id, int64(change.TimeNs)) })
	}
}

// catchUp does the work on the changes that have found a lane full since a time.
func (f *Follower) catchUp(id trace.ProcessID, since int64) {
	f.mutex.Lock()
	hasExec := f.overflowed[id]
	delete(f.overflowed, id)
	f.mutex.Unlock()
	if hasExec {
		f.replaceProgram(id)
	}
	f.scan(id, Arrival{Unheld: since})
}

func (f *Follower) replaceProgram(id trace.ProcessID) {
	f.release(id)
	f.identify(id)
}

func (f *Follower) release(id trace.ProcessID) {
	if f.watcher != nil {
		f.watcher.Release(id)
		f.noteScan(id, 0, nil)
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
	// A process that is not held maps its libraries faster than they are scanned, so one scan finds many.
	if p, _ := f.process(id); change.Kind == bpf.FollowChangeKindCHANGE_MAP && !change.Held && p.scanned > int64(change.TimeNs) {
		f.judgeFile(change, arrival, p.mappings)
	} else if mappings := f.scan(id, arrival); !arrival.Inherited {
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
		mappings = slices.DeleteFunc(slices.Clone(mappings), func(m Mapping) bool { return change.Address < m.Start || change.Address >= m.End })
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

func (f *Follower) noteScan(id trace.ProcessID, began int64, mappings []Mapping) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p := f.processes[id]; p != nil {
		p.scanned, p.mappings = began, mappings
	}
}

func (f *Follower) scan(id trace.ProcessID, arrival Arrival) []Mapping {
	// The pid of one that has exited may be another's by now.
	before, ok := f.process(id)
	if f.watcher == nil || !ok || before.End != 0 {
		return nil
	}
	arrival.Budget, arrival.InGapUntil = f.budgetOf(id), before.inGapUntil
	began, mappings := probes.Now(), f.watcher.Scan(id, arrival)
	f.noteScan(id, began, mappings)
	if !slices.ContainsFunc(mappings, isProbed) {
		return mappings
	}
	f.probeChildrenOf(id, *cmp.Or(arrival.Budget, &f.budget))
	isNew := func(m Mapping) bool { return m.Probed && !slices.Contains(before.mappings, m) }
	if p, _ := f.process(id); !p.origin.Probed || p.FromBirth && arrival.Unheld != 0 && slices.ContainsFunc(mappings, isNew) {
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
