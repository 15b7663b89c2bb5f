package findings

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A roster knows the jobs, processes and threads of a history.
type roster struct {
	jobs      map[uint64]*job
	processes []*process
	byID      map[trace.ProcessID]*process
	comms     map[trace.CommID]trace.Comm
	// exiting holds the processes whose end is known, and whose threads' past is still kept.
	exiting []*process
	// recent spares most events two looks into maps. It is indexed by the low bits of a thread's number.
	recent  [1 << 10]*thread
	threads int
	// edition changes with the catalog of processes and communicators.
	edition int
}

// A job is the processes of one world.
type job struct {
	processes []*process
	comms     map[trace.CommID]*comm
	// first and last bound its transfers.
	first, last int64
	rates       rates
	// surveyed is the time of its last standing.
	surveyed int64
}

type process struct {
	trace.Process
	index   int
	job     *job
	threads map[int32]*thread
	// first and last are the ends of its first and last call.
	first, last int64

	// gaps are those of the functions that communicate, and unprobed totals all by function.
	gaps     intervals
	unprobed map[trace.OpID]int64
	blocking blockage
	hardware
	wasted   map[wasteKey]*waste
	periods  []period
	enqueued map[trace.CommID]*enqueued
}

func newRoster() roster {
	return roster{
		jobs: map[uint64]*job{}, byID: map[trace.ProcessID]*process{}, comms: map[trace.CommID]trace.Comm{}, edition: 1,
	}
}

func (r *roster) addCatalog(batch *trace.Batch) {
	for _, c := range batch.Comms {
		c.Members = slices.Clone(c.Members)
		r.comms[c.ID] = c
		r.edition++
	}
	for _, row := range batch.Processes {
		p := r.processIn(row.ID, row.World)
		if row.End != 0 && p.End == 0 {
			r.exiting = append(r.exiting, p)
		}
		if row.World != p.World {
			p.job.processes = slices.DeleteFunc(p.job.processes, func(other *process) bool { return other == p })
			r.join(p, row.World)
		}
		p.Process = row
		r.edition++
	}
}

// process finds a process, and makes one without a rank if its row has not come yet.
func (r *roster) process(id trace.ProcessID) *process { return r.processIn(id, 0) }

func (r *roster) processIn(id trace.ProcessID, world uint64) *process {
	p := r.byID[id]
	if p == nil {
		p = &process{Process: trace.Process{ID: id, Rank: trace.None, World: world}, index: len(r.processes)}
		r.byID[id], r.processes = p, append(r.processes, p)
		r.join(p, world)
	}
	return p
}

func (r *roster) join(p *process, world uint64) {
	p.job = keyed.Entry(r.jobs, world)
	p.job.processes = append(p.job.processes, p)
}

func (r *roster) forgetExited(before int64) {
	r.exiting = slices.DeleteFunc(r.exiting, func(p *process) bool {
		if p.End >= before {
			return false
		}
		for _, t := range p.threads {
			t.stretches, t.remembered, t.pace = nil, p.End, pace{slow: t.pace.slow}
		}
		return true
	})
}

func (r *roster) threadOf(e *trace.Event) *thread {
	slot := &r.recent[uint32(e.Thread)%uint32(len(r.recent))]
	if t := *slot; t == nil || t.id != e.Thread || t.owner != e.Process {
		*slot = r.thread(e.Process, e.Thread)
	}
	return *slot
}

func (r *roster) thread(owner trace.ProcessID, id int32) *thread {
	p := r.process(owner)
	if p.threads == nil {
		p.threads, p.wasted, p.enqueued = map[int32]*thread{}, map[wasteKey]*waste{}, map[trace.CommID]*enqueued{}
	}
	t := keyed.Entry(p.threads, id)
	if t.process == nil {
		t.process, t.owner, t.id, t.index = p, owner, id, r.threads
		r.threads++
	}
	return t
}

// callers leaves out launchers and shells, and orders the rest by rank.
func (j *job) callers() []*process {
	callers := slices.DeleteFunc(slices.Clone(j.processes), func(p *process) bool { return len(p.threads) == 0 })
	slices.SortFunc(callers, byRank)
	return callers
}

func byRank(a, b *process) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.ID, b.ID)) }

// ranks gives the process that stands for each traced rank: one that makes calls, or else the last to start.
func (j *job) ranks() map[int32]*process {
	ranks := map[int32]*process{}
	for _, p := range j.processes {
		known := ranks[p.Rank]
		if p.Rank >= 0 && (known == nil ||
			cmp.Or(cmp.Compare(min(len(p.threads), 1), min(len(known.threads), 1)), cmp.Compare(p.Start, known.Start), cmp.Compare(p.ID, known.ID)) > 0) {
			ranks[p.Rank] = p
		}
	}
	return ranks
}
