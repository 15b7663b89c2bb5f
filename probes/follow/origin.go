package follow

import (
	"fmt"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/trace"
)

// Root is the owner of root's processes, and of those that no other user may watch.
const Root = 0

// An Origin is what places a process in a job. Its owner and cgroups come from the kernel alone.
type Origin struct {
	// Owner is the user who may watch it, and has been since OwnedSince.
	Owner      uint32
	OwnedSince int64
	Cgroups    Cgroups
	// Probed is true once it has mapped a library that is traced.
	Probed bool
	// Ranked is true if it has a rank now, which an earlier row of it may lack.
	Ranked bool
}

// OriginOf reads the origin of a running process. One that has gone is root's, and in no cgroup.
func OriginOf(id trace.ProcessID) Origin {
	cgroups, err := cgroupsOf(id.PID())
	// The last look shows that the pid was not reused in between.
	if origin := (Origin{Owner: ownerOf(id.PID()), Cgroups: cgroups}); err == nil && isAlive(id) {
		return origin
	}
	return Origin{}
}

// ownerOf follows the rule of ptrace: one user in every role, and a process that is
// dumpable, without which the kernel gives its files in /proc to root.
func ownerOf(pid int) uint32 {
	var file syscall.Stat_t
	proc, err := procfs.NewProc(pid)
	if err != nil || syscall.Stat(fmt.Sprintf("/proc/%d/status", pid), &file) != nil {
		return Root
	}
	uid := uint64(file.Uid)
	if status, err := proc.NewStatus(); err != nil || status.UIDs != [...]uint64{uid, uid, uid, uid} {
		return Root
	}
	return file.Uid
}

// Origin returns what is known of a followed process. Each change to it puts a row of the process into the history.
func (f *Follower) Origin(id trace.ProcessID) Origin {
	p, known := f.process(id)
	p.origin.Ranked = known && p.Rank >= 0
	return p.origin
}

func (p *process) setOwner(owner uint32, time int64) {
	if p.origin.Owner != owner {
		p.origin.Owner, p.origin.OwnedSince, p.launch = owner, time, nil
	}
}

// unveil lets the kernel trace processes again whose rows have told of their new owner.
func (f *Follower) unveil(rows []trace.Process) {
	for _, row := range rows {
		f.mutex.Lock()
		p := f.processes[row.ID]
		veiled := p != nil && p.veiled
		if veiled {
			p.veiled = false
		}
		f.mutex.Unlock()
		if veiled && isAlive(row.ID) {
			_ = f.objects.Traced.Update(uint32(row.ID.PID()), row.ID, ebpf.UpdateExist) // It fails for one that has just exited.
		}
	}
}
