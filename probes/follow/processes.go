package follow

import (
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

// exitGrace is how long an exited process is remembered, for calls that are still in a ring.
const exitGrace = 10 * time.Second

type process struct {
	trace.Process
	// rankIsKnown is true once a library has said the rank, which overrules the environment.
	rankIsKnown bool
	// resumed is when it was last continued.
	resumed int64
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

func (f *Follower) add(row trace.Process) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.processes[row.ID] == nil {
		f.processes[row.ID] = &process{Process: row}
		f.live++
		f.batch.Processes = append(f.batch.Processes, row)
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
	row := trace.Process{ID: id, Parent: parent, Name: name, Rank: trace.None, Start: time, FromBirth: true}
	if inherited, ok := f.process(parent); ok {
		row.Rank, row.World = inherited.Rank, inherited.World
	}
	f.add(row)
}

// identify reads who a process is after it has started a program.
func (f *Follower) identify(id trace.ProcessID, name string) {
	rank, world, ok := placeInJob(id.PID())
	f.update(id, func(p *process) {
		if p.Name = name; ok {
			p.Rank, p.World, p.rankIsKnown = rank, world, false
		}
	})
}

func (f *Follower) exit(id trace.ProcessID, time int64) {
	if f.watcher != nil {
		f.watcher.Release(id)
	}
	f.update(id, func(p *process) {
		if p.End != 0 {
			return
		}
		p.End = time
		f.exited = append(f.exited, id)
		if f.live--; f.live == 0 {
			f.finish()
		}
	})
}

func (f *Follower) forgetExited(now int64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for len(f.exited) > 0 && now-f.processes[f.exited[0]].End > int64(exitGrace) {
		delete(f.processes, f.exited[0])
		f.exited = f.exited[1:]
	}
}
