package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/node/jobs"
	"github.com/dmbpf/dmbpf/probes/follow"
	"github.com/dmbpf/dmbpf/trace"
)

// A Viewer is the user who asks, as the kernel names them.
type Viewer uint32

// Operator sees all jobs, and Nobody none: its number is no user's.
const (
	Operator Viewer = follow.Root
	Nobody   Viewer = 1<<32 - 1
)

// Sees reports whether the viewer may watch what a user owns.
func (v Viewer) Sees(owner uint32) bool { return v == Operator || uint32(v) == owner }

func seconds(nanoseconds int64) float64 { return time.Duration(nanoseconds).Seconds() }

func (j *job) amounts() jobs.Amounts {
	calls, bytes := j.totals.Sum()
	return jobs.Amounts{Calls: float64(calls), Bytes: float64(bytes), SocketBytes: float64(j.totals.SentBytes + j.totals.ReceivedBytes)}
}

func (j *job) measure(now int64) {
	if elapsed := seconds(now - j.measured); elapsed >= 0.5 {
		total := j.amounts()
		j.perSecond = jobs.Amounts{
			Calls: (total.Calls - j.last.Calls) / elapsed, Bytes: (total.Bytes - j.last.Bytes) / elapsed,
			SocketBytes: (total.SocketBytes - j.last.SocketBytes) / elapsed,
		}
		j.last, j.measured = total, now
	}
}

func (j *job) status(now int64) jobs.Status {
	s := jobs.Status{
		Key: j.key, Program: j.program, Running: j.feed != nil, Total: j.amounts(), PerSecond: j.perSecond,
		Certainty: j.totals.Certainty, Exact: j.totals.Certainty == analyze.Exactly,
	}
	if s.Processes, s.Ranks, s.Probed = j.count(); !s.Running {
		now = j.left
	}
	if s.Seconds = seconds(max(now-j.start, 0)); j.tape.Since() != 0 {
		s.HistorySeconds = seconds(max(now-j.tape.Since(), 0))
	}
	return s
}

// visible lists the running jobs first, and in each part the oldest first.
func (r *Router) visible(viewer Viewer) []*job {
	list := slices.DeleteFunc(slices.Collect(maps.Values(r.jobs)), func(j *job) bool { return !viewer.Sees(j.key.UID) })
	slices.SortFunc(list, func(a, b *job) int {
		if a.feed == nil && b.feed != nil {
			return 1
		} else if a.feed != nil && b.feed == nil {
			return -1
		}
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.key.FullName(), b.key.FullName()))
	})
	return list
}

// Jobs lists the jobs that a viewer may see, without the names of their users.
func (r *Router) Jobs(viewer Viewer) []jobs.Status {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	list := []jobs.Status{}
	for _, j := range r.visible(viewer) {
		list = append(list, j.status(r.until))
	}
	return list
}

// Figures are the node's counters at one moment.
type Figures struct {
	Jobs     []JobFigures
	Ops      map[trace.OpID]trace.Op
	Losses   map[string]int64
	Hardware map[HardwareKey]float64
	// Processes counts those that are followed, HistoryBytes the flight recorders' memory, and Until is how far the history has come.
	Processes, HistoryBytes int
	Until                   int64
}

// JobFigures are one job's counters.
type JobFigures struct {
	jobs.Status
	Totals analyze.Running
}

// Figures returns the counters of the node, and of the jobs that a viewer may see.
func (r *Router) Figures(viewer Viewer) Figures {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	f := Figures{
		Ops: maps.Clone(r.catalog.Ops), Losses: maps.Clone(r.losses), Hardware: maps.Clone(r.hardware),
		Processes: len(r.processes), Until: r.until,
	}
	for _, j := range r.jobs {
		f.HistoryBytes += j.tape.Bytes()
	}
	for _, j := range r.visible(viewer) {
		totals := j.totals
		totals.Functions = make(map[analyze.RunningKey]*analyze.RunningTotal, len(j.totals.Functions))
		for key, total := range j.totals.Functions {
			totals.Functions[key] = new(*total)
		}
		f.Jobs = append(f.Jobs, JobFigures{j.status(r.until), totals})
	}
	return f
}
