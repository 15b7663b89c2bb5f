package follow

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

// Attach follows running processes and their descendants. Call it before Run.
func (f *Follower) Attach(pids []int) error {
	var roots []procfs.ProcStat
	for _, pid := range pids {
		stat, err := Find(pid)
		if err != nil {
			return err
		}
		roots = append(roots, stat)
	}
	for _, root := range roots {
		if err := f.adopt(root, 0); err != nil {
			return err
		}
	}
	if err := f.adoptDescendants(0); err != nil {
		return err
	}
	f.probeAll(0)
	f.lanes.wait(nil)
	return nil
}

const kernelThread = 0x00200000 // PF_KTHREAD

// Find looks up a process that a user has named, by its pid or that of one of its threads.
func Find(pid int) (procfs.ProcStat, error) {
	stat, err := statOfLeader(pid)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return stat, fmt.Errorf("no process has pid %d on this node; `pgrep -a NAME` lists pids", pid)
	case err != nil:
		return stat, fmt.Errorf("read pid %d: %w", pid, err)
	case stat.State == "Z":
		return stat, fmt.Errorf("pid %d (%s) has already exited", pid, stat.Comm)
	case stat.Flags&kernelThread != 0 || stat.PID == os.Getpid():
		return stat, fmt.Errorf("pid %d (%s) is not a job that can be traced", pid, stat.Comm)
	}
	return stat, nil
}

func statOfLeader(pid int) (procfs.ProcStat, error) {
	thread, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	status, err := thread.NewStatus()
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return statOf(status.TGID)
}

func statOf(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// IDOf returns a process's identity.
func IDOf(stat procfs.ProcStat) trace.ProcessID { return trace.NewProcessID(stat.PID, stat.Starttime) }

// Descendants returns the live descendants of the given pids, each after its parent, without the tracer.
func Descendants(pids []int) ([]procfs.ProcStat, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	children := map[int][]procfs.ProcStat{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.State != "Z" && stat.PID != os.Getpid() {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	var found []procfs.ProcStat
	for pids = slices.Clone(pids); len(pids) > 0; pids = pids[1:] {
		for _, child := range children[pids[0]] {
			found, pids = append(found, child), append(pids, child.PID)
		}
		delete(children, pids[0])
	}
	return found, nil
}

// adoptDescendants repeats until it finds no more, since a child that it has not reached yet may fork.
func (f *Follower) adoptDescendants(unheld int64) error {
	for found := true; found; {
		followed := map[int]trace.ProcessID{}
		var pids []int
		for _, p := range f.Processes() {
			followed[p.ID.PID()], pids = p.ID, append(pids, p.ID.PID())
		}
		descendants, err := Descendants(pids)
		if err != nil {
			return err
		}
		found = false
		for _, stat := range descendants {
			var known uint64
			// One that the kernel added is reported as a change, unless changes were lost.
			if followed[stat.PID] != 0 || unheld == 0 && f.objects.Traced.Lookup(uint32(stat.PID), &known) == nil {
				continue
			}
			if err := f.adopt(stat, followed[stat.PPID]); err != nil {
				return err
			}
			followed[stat.PID], found = IDOf(stat), unheld == 0
		}
	}
	return nil
}

func (f *Follower) probeAll(unheld int64) {
	for _, p := range f.Processes() {
		f.later(p.ID, func() { f.scan(p.ID, Arrival{Unheld: unheld}) })
	}
}

func (f *Follower) adopt(stat procfs.ProcStat, parent trace.ProcessID) error {
	id := IDOf(stat)
	if err := f.objects.Traced.Put(uint32(stat.PID), id); err != nil {
		return fmt.Errorf("follow pid %d: %w", stat.PID, err)
	}
	p := process{Process: trace.Process{ID: id, Parent: parent, Name: stat.Comm, Rank: trace.None, Start: probes.Now()}}
	if f.scope != nil {
		p.origin = OriginOf(id)
	}
	f.add(p)
	f.later(id, func() { f.identify(id) })
	f.checkAlive(id)
	return nil
}

// isAlive allows for a process whose first thread has exited before the others.
func isAlive(id trace.ProcessID) bool {
	stat, err := statOf(id.PID())
	return err == nil && IDOf(stat) == id && (stat.State != "Z" || stat.NumThreads > 1)
}

// checkAlive notices an exit that the kernel did not report.
func (f *Follower) checkAlive(id trace.ProcessID) {
	if isAlive(id) {
		return
	}
	var current trace.ProcessID
	if f.objects.Traced.Lookup(uint32(id.PID()), &current) == nil && current == id {
		_ = f.objects.Traced.Delete(uint32(id.PID())) // The kernel may have been quicker.
	}
	f.exit(id, probes.Now())
}

// resynchronize catches up with the processes after changes were lost.
func (f *Follower) resynchronize() {
	now := probes.Now()
	adopt := f.adoptDescendants
	if f.scope != nil {
		adopt = f.adoptScope
	}
	if err := adopt(now); err != nil {
		f.notify("some new processes may not be traced: %v", err)
	}
	for _, p := range f.Processes() {
		f.checkAlive(p.ID)
	}
	f.probeAll(now)
}
