package correlate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/dmbpf/dmbpf/trace"
)

const (
	// exitGrace is how long after its exit a process's late rows are still matched.
	exitGrace = int64(10 * time.Second)
	// maxGaps that lie ahead of a process are kept apart; more are joined.
	maxGaps = 64
)

// A roster knows the processes, and how much of each has been seen.
type roster struct {
	processes map[trace.ProcessID]*process
	worlds    map[uint64]*world
	// local holds the functions that no other process takes part in.
	local map[trace.OpID]bool
	// lostUntil is the time of the last loss.
	lostUntil int64
}

// A world is one parallel job.
type world struct {
	// traced is true for a rank that is traced, and false for one that was
	// sent to or received from before that.
	traced    map[int32]bool
	processes int
}

type process struct {
	world  *world
	rank   int32
	exited int64
	// whole is true while every operation since its birth has been seen.
	whole bool
	// active is true once it has communicated.
	active bool
	// missed is true once a message from or to it was passed over because its rank was not yet known.
	missed bool
	// epoch numbers the stretches in which every operation was seen. The present one began at resumed.
	epoch   int
	resumed int64
	gaps    []trace.Gap // that its rows have yet to reach, by start

	// posts are its unfinished receives, and parked the finished ones that one
	// of those may have gone before. Both are in the order of posting.
	posts  []post
	parked []parkedReceive
}

func newRoster() roster {
	return roster{
		processes: map[trace.ProcessID]*process{}, worlds: map[uint64]*world{},
		local: map[trace.OpID]bool{}, lostUntil: math.MinInt64,
	}
}

func (r *roster) update(batch *trace.Batch) {
	for _, op := range batch.Ops {
		r.local[op.ID] = op.API == "cuda"
	}
	for i := range batch.Processes {
		r.describe(&batch.Processes[i])
	}
	for _, gap := range batch.Gaps {
		if !r.local[gap.Op] {
			r.process(gap.Process).expect(gap)
		}
	}
	for _, loss := range batch.Losses {
		r.lose(loss.Time)
	}
}

// process returns a process that has no world until the catalog describes it.
func (r *roster) process(id trace.ProcessID) *process {
	p := r.processes[id]
	if p == nil {
		p = &process{rank: trace.None, resumed: r.lostUntil}
		r.processes[id] = p
	}
	return p
}

func (r *roster) describe(row *trace.Process) {
	p, w := r.process(row.ID), r.worlds[row.World]
	if w == nil {
		w = &world{traced: map[int32]bool{}}
		r.worlds[row.World] = w
	}
	if p.world == nil {
		p.whole = p.epoch == 0 && row.Start > r.lostUntil
	} else {
		p.world.processes--
		if p.active && (p.world != w || p.rank >= 0 && p.rank != row.Rank) {
			p.interrupt(p.resumed)
		}
	}
	w.processes++
	p.world, p.rank, p.exited, p.whole = w, row.Rank, row.End, p.whole && row.FromBirth
	if row.Rank >= 0 {
		if traced, known := w.traced[row.Rank]; known && !traced {
			p.missed = true
		}
		w.traced[row.Rank] = true
	}
}

// processOf returns the event's process, brought up to the event's time, or nil if it is not described.
func (r *roster) processOf(e *trace.Event) *process {
	p := r.processes[e.Process]
	if p == nil || p.world == nil {
		r.process(e.Process).interrupt(e.End)
		return nil
	}
	p.active = true
	for len(p.gaps) > 0 && p.gaps[0].Start < e.End {
		p.interrupt(p.gaps[0].End)
		p.gaps = slices.Delete(p.gaps, 0, 1)
	}
	return p
}

// lose allows for any operation up to the given time having been missed.
func (r *roster) lose(until int64) {
	r.lostUntil = max(r.lostUntil, until)
	for _, p := range r.processes {
		p.interrupt(until)
	}
}

func (r *roster) forgetExited(before int64) {
	for id, p := range r.processes {
		if p.exited != 0 && p.exited < before {
			p.interrupt(p.exited)
			p.world.processes--
			delete(r.processes, id)
		}
	}
	for id, w := range r.worlds {
		if w.processes == 0 {
			delete(r.worlds, id)
		}
	}
}

func (p *process) expect(gap trace.Gap) {
	at, _ := slices.BinarySearchFunc(p.gaps, gap.Start, func(g trace.Gap, start int64) int { return cmp.Compare(g.Start, start) })
	p.gaps = slices.Insert(p.gaps, at, gap)
	if len(p.gaps) > maxGaps {
		p.gaps[maxGaps-1].End = max(p.gaps[maxGaps-1].End, p.gaps[maxGaps].End)
		p.gaps = p.gaps[:maxGaps]
	}
}

// interrupt starts a new epoch: operations that were begun before resumed may have been missed.
func (p *process) interrupt(resumed int64) {
	p.whole = false
	p.epoch++
	p.resumed = max(p.resumed, resumed)
	p.posts, p.parked = p.posts[:0], p.parked[:0]
}

// saw reports whether an operation was begun in the present epoch.
func (p *process) saw(e *trace.Event) bool { return e.Posted != trace.Unknown && e.Posted >= p.resumed }
