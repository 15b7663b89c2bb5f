// Package logical lays communication out in steps that respect happened-before,
// and measures how late each operation is among those of its step.
package logical

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// MaxOperations is the most that one range may hold.
const MaxOperations = 200_000

// ErrTooMany says that a range must be narrower.
var ErrTooMany = fmt.Errorf("the range holds over %d sends, receives and collectives; choose a shorter one", MaxOperations)

// An Operation is a send, a receive or one member's collective. Times are nanoseconds.
type Operation struct {
	trace.Event
	// Step counts from 0 in the range.
	Step int
	// Lateness is its exit less the earliest exit at its step. Differential is
	// how much of that none of its direct predecessors had.
	Lateness, Differential int64
	// WorkLateness and WorkDifferential are the same for the computation before it, which ends at its entry.
	WorkLateness, WorkDifferential int64
}

// A History can replay a range of itself, as a [trace.Recording] does.
type History interface {
	ReplayRange(from, to int64, out trace.Sink) error
}

// Steps gives the operations that returned from from until before to, in the order of their ends.
//
// An operation whose partner is outside the range, or unmatched, follows only the one before it in its thread.
func Steps(history History, from, to int64) ([]Operation, error) {
	g := &gatherer{from: from, to: to}
	if err := history.ReplayRange(from, to, g); err != nil {
		return nil, err
	}
	graph := link(g.operations)
	graph.assignSteps()
	graph.measure()
	return g.operations, nil
}

type gatherer struct {
	from, to   int64
	operations []Operation
}

func (g *gatherer) Add(batch *trace.Batch) error {
	for _, e := range batch.Events {
		isMessage := (e.Role == trace.Send || e.Role == trace.Receive) && e.Peer != trace.None
		isNested := e.Within != 0 && !e.Flags.Has(trace.Part)
		if e.End < g.from || e.End >= g.to || !isMessage && e.Role != trace.Collective || isNested && e.Match == 0 ||
			e.Flags.Has(trace.Failed|trace.Unfinished) {
			continue
		}
		if len(g.operations) == MaxOperations {
			return ErrTooMany
		}
		g.operations = append(g.operations, Operation{Event: e})
	}
	return nil
}

// A vertex is the operations that must share a step: the members of a collective, or any other alone.
type vertex struct {
	members []*Operation
	// successors has an entry for each edge, and blockers counts the edges from vertices without a step.
	successors []*vertex
	blockers   int
	step       int
	placed     bool
}

type graph struct {
	// vertices are in the order of their first members' ends.
	vertices []*vertex
	// previous is the operation before in the same thread, and send the one that a receive is matched to.
	previous, send map[*Operation]*Operation
}

type thread struct {
	process trace.ProcessID
	id      int32
}

func threadOf(o *Operation) thread { return thread{o.Process, o.Thread} }

func link(operations []Operation) *graph {
	// A call's send comes before its receive.
	slices.SortStableFunc(operations, func(a, b Operation) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Role, b.Role)) })
	g := &graph{previous: map[*Operation]*Operation{}, send: map[*Operation]*Operation{}}
	vertexOf, last := map[*Operation]*vertex{}, map[thread]*Operation{}
	collectives, sends := map[uint64]*vertex{}, map[uint64]*Operation{}
	for i := range operations {
		o := &operations[i]
		v := collectives[o.Match]
		if v == nil || o.Role != trace.Collective {
			v = new(vertex)
			g.vertices = append(g.vertices, v)
		}
		if o.Match != 0 && o.Role == trace.Collective {
			collectives[o.Match] = v
		} else if o.Match != 0 && o.Role == trace.Send {
			sends[o.Match] = o
		}
		v.members, vertexOf[o] = append(v.members, o), v
		g.previous[o], last[threadOf(o)] = last[threadOf(o)], o
	}
	for i := range operations {
		o := &operations[i]
		if o.Role == trace.Receive {
			g.send[o] = sends[o.Match]
		}
		for _, before := range []*Operation{g.previous[o], g.send[o]} {
			if from, to := vertexOf[before], vertexOf[o]; from != nil && from != to {
				from.successors = append(from.successors, to)
				to.blockers++
			}
		}
	}
	return g
}

// assignSteps puts each vertex one step after its latest predecessor.
func (g *graph) assignSteps() {
	var ready []*vertex
	place := func(v *vertex) {
		for ready = append(ready, v); len(ready) > 0; {
			v, ready = ready[len(ready)-1], ready[:len(ready)-1]
			v.placed = true
			for _, o := range v.members {
				o.Step = v.step
			}
			for _, next := range v.successors {
				next.step = max(next.step, v.step+1)
				if next.blockers--; next.blockers == 0 && !next.placed {
					ready = append(ready, next)
				}
			}
		}
	}
	for _, v := range g.vertices {
		if v.blockers == 0 && !v.placed {
			place(v)
		}
	}
	// What is left hangs on a cycle, as when a root leaves a broadcast and sends to a rank that has yet to enter it.
	for _, v := range g.vertices {
		if !v.placed {
			place(v)
		}
	}
}

func (g *graph) measure() {
	type earliest struct{ entry, exit int64 }
	var steps []earliest
	for _, v := range g.vertices {
		for _, o := range v.members {
			for len(steps) <= o.Step {
				steps = append(steps, earliest{math.MaxInt64, math.MaxInt64})
			}
			steps[o.Step] = earliest{min(steps[o.Step].entry, g.entry(o)), min(steps[o.Step].exit, o.End)}
		}
	}
	for _, v := range g.vertices {
		for _, o := range v.members {
			o.Lateness, o.WorkLateness = o.End-steps[o.Step].exit, g.entry(o)-steps[o.Step].entry
		}
	}
	// A call that completes several receives returns only after the latest of their sends.
	type call struct {
		thread
		end int64
	}
	latestSend := map[call]int64{}
	for receive, send := range g.send {
		c := call{threadOf(receive), receive.End}
		latestSend[c] = max(latestSend[c], lateness(send))
	}
	for _, v := range g.vertices {
		var latestWork int64
		for _, o := range v.members {
			latestWork = max(latestWork, o.WorkLateness)
		}
		for _, o := range v.members {
			o.WorkDifferential = max(o.WorkLateness-lateness(g.previous[o]), 0)
			o.Differential = max(o.Lateness-max(latestWork, latestSend[call{threadOf(o), o.End}]), 0)
		}
	}
}

// entry is the start of an operation's call, or the exit of the operation before it in the same call.
func (g *graph) entry(o *Operation) int64 {
	if before := g.previous[o]; before != nil {
		return max(o.Start(), before.End)
	}
	return o.Start()
}

func lateness(o *Operation) int64 {
	if o == nil {
		return 0
	}
	return o.Lateness
}
