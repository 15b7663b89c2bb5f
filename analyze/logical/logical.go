// Package logical lays communication out in steps that respect happened-before,
// and measures how late each operation is among those of its step.
package logical

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// MaxOperations is the most that one range may hold.
const MaxOperations = 200_000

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
	// Send is the place of a receive's send among the operations, or [None].
	Send int
}

// None is the place of no operation.
const None = -1

// Roles are those that an operation can have.
var Roles = trace.RolesOf(trace.Send, trace.Receive, trace.Collective)

// IsOperation reports whether an event gets a step. One inside another traced call needs a match as well.
func IsOperation(e *trace.Event) bool {
	return Roles.Has(e.Role) && (e.Role == trace.Collective || e.Peer != trace.None) && !e.Flags.Has(trace.Failed|trace.Unfinished)
}

// Lay gives the operations among some events, in the order of their ends.
//
// An operation whose partner is not among them, or that is unmatched, follows only the one before it in its thread.
func Lay(events []trace.Event) []Operation {
	order := make([]*trace.Event, 0, len(events))
	for i := range events {
		if e := &events[i]; IsOperation(e) && (e.Within == 0 || e.Flags.Has(trace.Part) || e.Match != 0) {
			order = append(order, e)
		}
	}
	// A call's send comes before its receive.
	slices.SortStableFunc(order, func(a, b *trace.Event) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Role, b.Role)) })
	operations := make([]Operation, len(order))
	for i, e := range order {
		operations[i] = Operation{Event: *e, Send: None}
	}
	g := link(operations)
	g.assignSteps()
	g.measure()
	return operations
}
