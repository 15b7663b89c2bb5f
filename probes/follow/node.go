package follow

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// firstScanTime is how long the start waits for the probes of processes that run already.
	firstScanTime = 5 * time.Second
	tidyPeriod    = int64(5 * time.Second)
)

// FollowScope follows every process that is or comes to be in a scope, until it leaves. Call it before Run.
func (f *Follower) FollowScope(scope Scope) error {
	f.scope = &scope
	err := errors.Join(
		f.objects.ScopeHierarchy.Set(int32(scope.top.Hierarchy)), f.objects.ScopeInode.Set(scope.inode),
		f.objects.NodeTracer.Set(uint32(os.Getpid())), f.hook("cgroup_attach_task", bpf.FollowProgOnMove))
	if err == nil {
		err = f.adoptScope(0)
	}
	if err != nil {
		return err
	}
	f.probeAll(0)
	f.lanes.wait(time.After(firstScanTime))
	return nil
}

// adoptScope brings the followed processes in line with /proc. A parent comes before its children.
func (f *Follower) adoptScope(int64) error {
	all, err := Descendants([]int{0})
	if err != nil {
		return err
	}
	followed := map[int]trace.ProcessID{}
	for _, stat := range all {
		id := IDOf(stat)
		origin := OriginOf(id)
		known, ok := f.process(id)
		switch inside := stat.Flags&kernelThread == 0 && f.scope.Holds(origin.Cgroups); {
		case inside && ok && known.End == 0:
			f.update(id, func(p *process) {
				p.Name, p.origin.Cgroups, p.veiled = stat.Comm, origin.Cgroups, true
				p.setOwner(origin.Owner, probes.Now())
			})
		case inside:
			if err := f.adopt(stat, followed[stat.PPID]); err != nil {
				return err
			}
		case ok:
			f.exit(id, probes.Now())
		}
		followed[stat.PID] = id
	}
	return nil
}

// move takes note of a process's new cgroup.
func (f *Follower) move(id trace.ProcessID, time int64) {
	stat, err := statOf(id.PID())
	if err != nil || IDOf(stat) != id {
		return
	}
	if p, ok := f.process(id); ok && p.End == 0 {
		if cgroups, err := cgroupsOf(id.PID()); err == nil {
			f.update(id, func(p *process) { p.origin.Cgroups = cgroups })
		}
		return
	}
	row := trace.Process{ID: id, Parent: parentOf(id), Name: stat.Comm, Rank: trace.None, Start: time}
	f.add(process{Process: row, origin: OriginOf(id)})
	f.later(id, func() {
		f.identify(id)
		f.scan(id, Arrival{Unheld: time})
	})
}

// parentOf returns 0 for a process that has gone.
func parentOf(id trace.ProcessID) trace.ProcessID {
	stat, err := statOf(id.PID())
	if err != nil || IDOf(stat) != id {
		return 0
	}
	if stat, err = statOf(stat.PPID); err != nil {
		return 0
	}
	return IDOf(stat)
}

// tidy has a node's watcher let go of the files of jobs that have ended.
func (f *Follower) tidy(now int64) {
	if f.scope == nil || f.watcher == nil || now-f.tidied < tidyPeriod {
		return
	}
	if f.tidied = now; !f.watcher.CloseIdleFiles() {
		return
	}
	// The watcher names call sites in plain files too, and is not told when those are mapped. So it must
	// be told of them again, and take hold of those that are in use before it closes the rest.
	var key bpf.FollowFileKey
	for left := f.objects.PlainFiles.MaxEntries(); left > 0 && f.objects.PlainFiles.NextKey(nil, &key) == nil; left-- {
		_ = f.objects.PlainFiles.Delete(key) // The kernel may have evicted it.
	}
	f.mutex.Lock()
	clear(f.probedFiles)
	f.mutex.Unlock()
	for _, p := range f.Processes() {
		if f.Origin(p.ID).Probed && !f.lanes.isFull(p.ID) {
			f.later(p.ID, func() { f.watcher.Scan(p.ID, Arrival{Unheld: now, Budget: f.budgetOf(p.ID)}) })
		}
	}
}

// A launch is the wish of one process to have its descendants traced from their first instruction.
type launch struct {
	budget float64
	ended  bool
}

// BeginLaunch does for the children of a followed process what [Follower.FollowChildren] does for the tracer's,
// and gives them a budget of their own. It lasts until end is called.
func (f *Follower) BeginLaunch(launcher procfs.ProcStat, budget float64) (end func(), err error) {
	id, l := IDOf(launcher), &launch{budget: budget}
	if err := f.allowHolding(); err != nil {
		return nil, err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.launches[id] != nil {
		return nil, fmt.Errorf("pid %d is launching a job already", launcher.PID)
	}
	if err := f.objects.Launches.Put(uint32(launcher.PID), id); err != nil {
		return nil, err
	}
	f.launches[id] = l
	return func() { f.endLaunch(id, l) }, nil
}

// unprobeTime outlasts the removal of a process's probes, so that no call meets both the old and the new.
const unprobeTime = 200 * time.Millisecond

// endLaunch puts what is left of a launch back under the node's budget.
func (f *Follower) endLaunch(launcher trace.ProcessID, l *launch) {
	var listed trace.ProcessID
	if f.objects.Launches.Lookup(uint32(launcher.PID()), &listed) == nil && listed == launcher {
		_ = f.objects.Launches.Delete(uint32(launcher.PID())) // It may have just exited.
	}
	f.mutex.Lock()
	l.ended = true
	delete(f.launches, launcher)
	f.mutex.Unlock()
	for _, row := range f.Processes() {
		if p, _ := f.process(row.ID); p.launch == l && p.origin.Probed {
			f.later(p.ID, func() {
				released := probes.Now()
				f.release(p.ID)
				time.Sleep(unprobeTime)
				f.scan(p.ID, Arrival{Unheld: released})
			})
		}
	}
}

func (f *Follower) budgetOf(id trace.ProcessID) *float64 {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p := f.processes[id]; p != nil && p.launch != nil && !p.launch.ended {
		return &p.launch.budget
	}
	return nil
}
