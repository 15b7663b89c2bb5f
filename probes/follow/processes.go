package follow

import (
	"cmp"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// exitGrace is how long an exited process is remembered, for calls that are still in a ring.
const exitGrace = 10 * time.Second

type process struct {
	trace.Process
	// rankIsKnown is true once a library has said the rank, which overrules the environment.
	rankIsKnown bool
	// hasChildren is true once a child of it has been followed.
	hasChildren bool
	// resumed is when it was last continued.
	resumed int64
	// scanned is when the last scan of its program began, and mappings what that found.
	scanned  int64
	mappings []Mapping
	origin   Origin
	// inGapUntil is the end of the gap that it was forked into, or the greatest time while that is open.
	inGapUntil int64
	// launch is set for the descendants of a launcher that asked the node's tracer.
	launch *launch
	// veiled is true while the kernel passes it over, until its new owner is in the history.
	veiled bool
}

func (f *Follower) process(id trace.ProcessID) (process, bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p := f.processes[id]; p != nil {
		return *p, true
	}
	return process{}, false
}

// Process returns what is known about a followed process.
func (f *Follower) Process(id trace.ProcessID) trace.Process {
	p, _ := f.process(id)
	return p.Process
}

// IsLauncher reports whether a process has started others and has no rank itself.
func (f *Follower) IsLauncher(id trace.ProcessID) bool {
	p, _ := f.process(id)
	return p.hasChildren && p.Rank == trace.None
}

// Processes returns the followed processes that have not exited.
func (f *Follower) Processes() []trace.Process {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	live := make([]trace.Process, 0, f.live)
	for _, p := range f.processes {
		if p.End == 0 {
			live = append(live, p.Process)
		}
	}
	return live
}

// SetRank records the rank that a process's own library gives it. If that is
// news, the caller puts the returned row into the history before its events.
func (f *Follower) SetRank(id trace.ProcessID, rank int32) (row trace.Process, changed bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	p := f.processes[id]
	if p == nil || p.rankIsKnown {
		return row, false
	}
	if changed = p.Rank != rank; p.World == 0 {
		p.World = uint64(id) // No launcher started it, so it is a job of its own.
	}
	p.Rank, p.rankIsKnown = rank, true
	return p.Process, changed
}

// JoinWorld numbers a process within a job that no launcher told it of, and returns its row.
func (f *Follower) JoinWorld(id trace.ProcessID, rank int32, world uint64) trace.Process {
	row := trace.Process{ID: id, Rank: rank, World: world}
	f.update(id, func(p *process) {
		p.Rank, p.World, p.rankIsKnown = rank, world, true
		row = p.Process
	})
	return row
}

// add takes a process that is new, or that has come back into the traced cgroup.
func (f *Follower) add(p process) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if known := f.processes[p.ID]; known == nil || known.End != 0 {
		f.processes[p.ID] = &p
		f.live++
		if parent := f.processes[p.Parent]; parent != nil {
			parent.hasChildren = true
		}
		f.batch.Processes = append(f.batch.Processes, p.Process)
	}
}

func (f *Follower) update(id trace.ProcessID, change func(*process)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if p := f.processes[id]; p != nil {
		change(p)
		f.batch.Processes = append(f.batch.Processes, p.Process)
	}
}

func (f *Follower) addChild(id, parent trace.ProcessID, name string, time int64) {
	if _, known := f.process(id); known {
		return
	}
	child := process{Process: trace.Process{ID: id, Parent: parent, Name: name, Rank: trace.None, Start: time, FromBirth: true}}
	if inherited, ok := f.process(parent); ok {
		child.Rank, child.World, child.launch = inherited.Rank, inherited.World, inherited.launch
		child.origin = Origin{Owner: inherited.origin.Owner, Cgroups: inherited.origin.Cgroups}
	} else if f.scope != nil {
		// The kernel names no parent that it does not follow yet, as when the node starts beside a launcher.
		child.Parent, child.origin = cmp.Or(parent, parentOf(id)), OriginOf(id)
	}
	f.mutex.Lock()
	child.launch = cmp.Or(f.launches[parent], child.launch)
	f.mutex.Unlock()
	f.add(child)
}

// identify reads who a process is after it has started a program.
func (f *Follower) identify(id trace.ProcessID) {
	rank, world, ok := placeInJob(id.PID())
	if p, _ := f.process(id); ok && (p.Rank != rank || p.World != world || p.rankIsKnown) {
		f.update(id, func(p *process) { p.Rank, p.World, p.rankIsKnown = rank, world, false })
	}
}

func (f *Follower) exit(id trace.ProcessID, time int64) {
	last := false
	f.update(id, func(p *process) {
		if p.End == 0 {
			p.End, f.exited = time, append(f.exited, p)
			f.live--
			last = f.live == 0
		}
	})
	f.later(id, func() {
		if f.release(id); last {
			f.finish()
		}
	})
}

func (f *Follower) forgetExited(now int64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for len(f.exited) > 0 && now-f.exited[0].End > int64(exitGrace) {
		if p := f.exited[0]; f.processes[p.ID] == p {
			delete(f.processes, p.ID)
		}
		f.exited[0], f.exited = nil, f.exited[1:]
	}
}
