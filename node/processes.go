package node

import (
	"maps"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/node/stream"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

// maxAncestors bounds a walk up the tree of processes.
const maxAncestors = 256

// A process is one that the node follows, in a job or not.
type process struct {
	trace.Process
	origin follow.Origin
	// inCgroup is the job that its cgroups name, if any.
	inCgroup jobs.Key
	job      *job
	// seats are the feeds that get its rows, and former those that did before its owner changed.
	seats  []seat
	feeds  []*feed
	former []*feed
}

// A seat is a feed, with the time from which it has a process's rows.
type seat struct {
	*feed
	since int64
}

func (p *process) feedsAt(time int64) []*feed {
	switch {
	case p == nil:
		return nil
	case time < p.origin.OwnedSince:
		return p.former
	}
	return p.feeds
}

func (r *Router) describe(row trace.Process) {
	origin, p := r.options.Origin(row.ID), r.processes[row.ID]
	switch {
	case p == nil:
		p = &process{}
		r.processes[row.ID] = p
	case origin.OwnedSince != p.origin.OwnedSince:
		p.former = slices.Clone(p.feeds)
		r.leaveJob(p, origin.OwnedSince)
		p.unseat(origin.OwnedSince, func(*feed) bool { return true })
	case p.End != 0 && row.End == 0 && row.Start == p.Start:
		row.End = p.End // The source of calls sent this row before the exit, and it came after.
	}
	if origin.Cgroups != p.origin.Cgroups {
		p.inCgroup = r.jobInCgroups(row, origin.Cgroups)
	}
	p.Process, p.origin = row, origin
	r.place(p)
	for s := range r.trees {
		r.offer(s, p)
	}
	for _, seat := range p.seats {
		seat.Describe(seat.view(p.Process))
	}
	if p.job != nil {
		p.job.note(p)
	}
}

func (r *Router) jobInCgroups(row trace.Process, cgroups follow.Cgroups) jobs.Key {
	if parent := r.processes[row.Parent]; parent != nil && parent.origin.Cgroups == cgroups {
		return parent.inCgroup
	}
	key, _, _ := jobs.InCgroups(cgroups)
	return jobs.Numbered(key, row.ID.PID())
}

// view is a process's row as one who came late knows it.
func (s seat) view(row trace.Process) trace.Process {
	if row.Start < s.since {
		row.Start, row.FromBirth = s.since, false
	}
	if row.End != 0 {
		row.End = max(row.End, row.Start)
	}
	return row
}

func (r *Router) seat(p *process, f *feed) {
	if !slices.Contains(p.feeds, f) {
		p.sit(seat{f, max(r.until, p.origin.OwnedSince)})
	}
}

func (p *process) sit(s seat) {
	p.seats, p.feeds = append(p.seats, s), append(p.feeds, s.feed)
	s.Describe(s.view(p.Process))
}

// unseat ends a process for the chosen feeds.
func (p *process) unseat(time int64, chosen func(*feed) bool) {
	row := p.Process
	if row.End == 0 {
		row.End = time
	}
	p.feeds = slices.DeleteFunc(p.feeds, chosen)
	p.seats = slices.DeleteFunc(p.seats, func(s seat) bool {
		if chosen(s.feed) {
			s.Describe(s.view(row))
		}
		return chosen(s.feed)
	})
}

// place puts a process into the job that it belongs to now.
func (r *Router) place(p *process) {
	key, communicates := p.inCgroup, p.origin.Ranked || p.origin.Probed
	parent := r.processes[p.Parent]
	switch {
	case p.End != 0:
		return
	case key.Kind == jobs.Slurm && p.origin.Owner == follow.Root && !communicates:
		return // Slurm's own daemons run in the job's cgroup.
	case key.Kind != "":
	case p.job != nil:
		return
	case parent != nil && parent.job != nil && parent.job.key.UID == p.origin.Owner && parent.job.feed != nil:
		key = parent.job.key
	case communicates:
		key = jobs.Key{Kind: jobs.Launcher, ID: jobs.LauncherID(r.launcherOf(p).PID())}
	default:
		return
	}
	if key.UID = p.origin.Owner; p.job == nil || p.job.key != key && p.job.key.ID != crowded {
		r.leaveJob(p, r.until)
		r.joinJob(p, key)
	}
}

// launcherOf finds the nearest ancestor that has no rank, past MPICH's proxy where that is on the launcher's node.
func (r *Router) launcherOf(p *process) trace.ProcessID {
	for range maxAncestors {
		parent := r.processes[p.Parent]
		switch {
		case !p.origin.Ranked && (p.Name != "hydra_pmi_proxy" || parent == nil || !strings.HasPrefix(parent.Name, "mpi")), p.Parent == 0:
			return p.ID
		case parent == nil:
			return p.Parent
		}
		p = parent
	}
	return p.ID
}

func (r *Router) forgetProcesses() {
	before := len(r.processes)
	maps.DeleteFunc(r.processes, func(_ trace.ProcessID, p *process) bool {
		gone := p.End != 0 && r.until-p.End > stream.ExitGrace
		if gone && p.job != nil {
			delete(p.job.members, p)
		}
		return gone
	})
	if len(r.processes) < before {
		maps.DeleteFunc(r.catalog.Meters, func(_ trace.MeterID, m trace.Meter) bool { return m.Process != 0 && r.processes[m.Process] == nil })
	}
}

// retire stops a feed.
func (r *Router) retire(f *feed) error {
	err := r.flush(f)
	delete(r.feeds, f)
	for _, p := range r.processes {
		p.feeds = slices.DeleteFunc(p.feeds, func(other *feed) bool { return other == f })
		p.seats = slices.DeleteFunc(p.seats, func(s seat) bool { return s.feed == f })
	}
	return err
}

// IsWatched reports whether anyone gets a process's rows.
func (r *Router) IsWatched(id trace.ProcessID) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p := r.processes[id]
	return p != nil && len(p.feeds) > 0
}
