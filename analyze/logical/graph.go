package logical

import (
	"math"

	"github.com/dmbpf/dmbpf/trace"
)

// A graph orders operations by happened-before. Its lists are indexed like the operations.
//
// A vertex is the operations that must share a step: the members of a collective, or any other alone.
// It has the place of its first member.
type graph struct {
	operations []Operation
	vertex     []int
	// previous is the operation before in the same thread, or None.
	previous []int
}

type thread struct {
	process trace.ProcessID
	id      int32
}

func link(operations []Operation) *graph {
	g := &graph{operations, make([]int, len(operations)), make([]int, len(operations))}
	last, collectives, sends := map[thread]int{}, map[uint64]int{}, make(map[uint64]int, len(operations)/2)
	for i := range operations {
		o := &operations[i]
		g.vertex[i], g.previous[i] = i, None
		if before, ok := last[thread{o.Process, o.Thread}]; ok {
			g.previous[i] = before
		}
		last[thread{o.Process, o.Thread}] = i
		switch {
		case o.Match == 0:
		case o.Role == trace.Send:
			sends[o.Match] = i
		case o.Role == trace.Collective:
			if first, ok := collectives[o.Match]; ok {
				g.vertex[i] = first
			} else {
				collectives[o.Match] = i
			}
		}
	}
	for i := range operations {
		if o := &operations[i]; o.Role == trace.Receive {
			if send, ok := sends[o.Match]; ok {
				o.Send = send
			}
		}
	}
	return g
}

// assignSteps puts each vertex one step after its latest predecessor.
func (g *graph) assignSteps() {
	// The edges from a vertex form a list, which begins at first and ends at edge 0.
	type edge struct{ to, next int }
	n := len(g.operations)
	edges, first := make([]edge, 1, 2*n+1), make([]int, n)
	// blockers counts the edges from vertices without a step.
	blockers, placed := make([]int, n), make([]bool, n)
	for i, to := range g.vertex {
		for _, before := range [...]int{g.previous[i], g.operations[i].Send} {
			if before != None && g.vertex[before] != to {
				from := g.vertex[before]
				edges = append(edges, edge{to, first[from]})
				first[from] = len(edges) - 1
				blockers[to]++
			}
		}
	}
	var ready []int
	place := func(v int) {
		for ready = append(ready, v); len(ready) > 0; {
			v, ready = ready[len(ready)-1], ready[:len(ready)-1]
			placed[v] = true
			for at := first[v]; at != 0; at = edges[at].next {
				if to := edges[at].to; !placed[to] {
					g.operations[to].Step = max(g.operations[to].Step, g.operations[v].Step+1)
					if blockers[to]--; blockers[to] == 0 {
						ready = append(ready, to)
					}
				}
			}
		}
	}
	for _, v := range g.vertex {
		if blockers[v] == 0 && !placed[v] {
			place(v)
		}
	}
	// What is left hangs on a cycle, as when a root leaves a broadcast and sends to a rank that has yet to enter it.
	for i, v := range g.vertex {
		if !placed[v] {
			place(v)
		}
		g.operations[i].Step = g.operations[v].Step
	}
}

func (g *graph) measure() {
	type earliest struct{ entry, exit int64 }
	var steps []earliest
	for i := range g.operations {
		o := &g.operations[i]
		for len(steps) <= o.Step {
			steps = append(steps, earliest{math.MaxInt64, math.MaxInt64})
		}
		steps[o.Step] = earliest{min(steps[o.Step].entry, g.entry(i)), min(steps[o.Step].exit, o.End)}
	}
	// call has the place of the first operation that returned with each.
	call, latestWork := make([]int, len(g.operations)), make([]int64, len(g.operations))
	for i := range g.operations {
		o := &g.operations[i]
		o.Lateness, o.WorkLateness = o.End-steps[o.Step].exit, g.entry(i)-steps[o.Step].entry
		latestWork[g.vertex[i]] = max(latestWork[g.vertex[i]], o.WorkLateness)
		if call[i] = i; g.previous[i] != None && g.operations[g.previous[i]].End == o.End {
			call[i] = call[g.previous[i]]
		}
	}
	// A call that completes several receives returns only after the latest of their sends.
	latestSend := make([]int64, len(g.operations))
	for i := range g.operations {
		latestSend[call[i]] = max(latestSend[call[i]], g.lateness(g.operations[i].Send))
	}
	for i := range g.operations {
		o := &g.operations[i]
		o.WorkDifferential = max(o.WorkLateness-g.lateness(g.previous[i]), 0)
		o.Differential = max(o.Lateness-max(latestWork[g.vertex[i]], latestSend[call[i]]), 0)
	}
}

// entry is the start of an operation's call, or the exit of the operation before it in the same call.
func (g *graph) entry(i int) int64 {
	if before := g.previous[i]; before != None {
		return max(g.operations[i].Start(), g.operations[before].End)
	}
	return g.operations[i].Start()
}

func (g *graph) lateness(i int) int64 {
	if i == None {
		return 0
	}
	return g.operations[i].Lateness
}
