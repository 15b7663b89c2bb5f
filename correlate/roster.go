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
	// never holds for each function the roles that a gap in it does not hide.
	never map[trace.OpID]trace.Roles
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
	// Its messages and its collectives are counted apart, since a gap may hide only one of them.
	coverage
	collectives coverage
	// active is true once it has communicated.
	active bool
	// missed is true once a message from or to it was passed over because its rank was not yet known.
	missed bool

	// posts are its unfinished receives, and parked the finished ones that one
	// of those may have gone before. Both are in the order of posting.
	posts  []post
	parked []parkedReceive
}

// A coverage says how much of a process's operations of one sort has been seen.
type coverage struct {
	// whole is true while every operation since its birth has been seen.
	whole bool
	// epoch numbers the stretches in which every operation was seen. The present one began at resumed.
	epoch   int
	resumed int64
	gaps    []trace.Gap // that its rows have yet to reach, by start
}

var messageRoles = trace.RolesOf(trace.Send, trace.Receive, trace.PostReceive)

func newRoster() roster {
	return roster{
		processes: map[trace.ProcessID]*process{}, worlds: map[uint64]*world{},
		never: map[trace.OpID]trace.Roles{}, lostUntil: math.MinInt64,
	}
}

func (r *roster) update(batch *trace.Batch) {
	for _, op := range batch.Ops {
		if r.never[op.ID] = op.Never; op.API == "cuda" { // No other process takes part in those.
			r.never[op.ID] = ^trace.Roles(0)
		}
	}
	for i := range batch.Processes {
		r.describe(&batch.Processes[i])
	}
	for _, gap := range batch.Gaps {
		hidden := ^r.never[gap.Op]
		if hidden&messageRoles != 0 {
			r.process(gap.Process).expect(gap)
		}
		if hidden.Has(trace.Collective) {
			r.process(gap.Process).collectives.expect(gap)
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
		p = &process{rank: trace.None}
		p.resumed, p.collectives.resumed = r.lostUntil, r.lostUntil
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
		p.collectives.whole = p.whole
	} else {
		p.world.processes--
		if p.active && (p.world != w || p.rank >= 0 && p.rank != row.Rank) {
			p.interrupt(p.resumed)
		}
	}
	w.processes++
	p.world, p.rank, p.exited, p.whole = w, row.Rank, row.End, p.whole && row.FromBirth
	p.collectives.whole = p.collectives.whole && row.FromBirth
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
	if p.reach(e.End) {
		p.forgetReceives()
	}
	p.collectives.reach(e.End)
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

func (c *coverage) expect(gap trace.Gap) {
	at, _ := slices.BinarySearchFunc(c.gaps, gap.Start, func(g trace.Gap, start int64) int { return cmp.Compare(g.Start, start) })
	c.gaps = slices.Insert(c.gaps, at, gap)
	if len(c.gaps) > maxGaps {
		c.gaps[maxGaps-1].End = max(c.gaps[maxGaps-1].End, c.gaps[maxGaps].End)
		c.gaps = c.gaps[:maxGaps]
	}
}

// reach passes the gaps that begin before a time, and reports whether there were any.
func (c *coverage) reach(time int64) (interrupted bool) {
	for ; len(c.gaps) > 0 && c.gaps[0].Start < time; interrupted = true {
		c.newEpoch(c.gaps[0].End)
		c.gaps = slices.Delete(c.gaps, 0, 1)
	}
	return interrupted
}

// newEpoch says that operations that were begun before resumed may have been missed.
func (c *coverage) newEpoch(resumed int64) {
	c.whole = false
	c.epoch++
	c.resumed = max(c.resumed, resumed)
}

// saw reports whether an operation was begun in the present epoch.
func (c *coverage) saw(e *trace.Event) bool {
	return e.Posted != trace.Unknown && e.Posted >= c.resumed
}

// interrupt starts a new epoch for operations of every sort.
func (p *process) interrupt(resumed int64) {
	p.newEpoch(resumed)
	p.collectives.newEpoch(resumed)
	p.forgetReceives()
}

func (p *process) forgetReceives() { p.posts, p.parked = p.posts[:0], p.parked[:0] }
