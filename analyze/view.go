package analyze

import (
	"cmp"
	"slices"
)

// A view is a history as one report sees it, with ranks and jobs settled.
type view struct {
	*history
	// selected is in the order of [Who.Compare], then of start.
	selected []*process
	worlds   map[uint64]int
	// gapped holds each scope that a selected gap touches.
	gapped map[scope]gapping
	// withOrigins asks for sites and call paths.
	withOrigins bool
	// inexact is set by any table that reports something not exact.
	inexact bool
}

func newView(h *history) *view {
	v := &view{history: h, worlds: map[uint64]int{}, gapped: map[scope]gapping{}}
	processes := slices.Clone(h.processes)
	slices.SortFunc(processes, func(a, b *process) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID))
	})
	for _, p := range processes {
		if p.Rank >= 0 && v.worlds[p.World] == 0 {
			v.worlds[p.World] = len(v.worlds) + 1
		}
	}
	v.selected = slices.DeleteFunc(processes, func(p *process) bool { return !v.isSelected(p) })
	slices.SortStableFunc(v.selected, func(a, b *process) int { return v.who(a).Compare(v.who(b)) })
	v.markGaps()
	return v
}

func (v *view) isSelected(p *process) bool {
	world := 0
	if p.Rank >= 0 {
		world = v.worlds[p.World]
	}
	return v.selection.hasProcess(world, p.Rank)
}

// world is the number of a process's job in the report.
func (v *view) world(p *process) int {
	if p.Rank < 0 || len(v.worlds) < 2 {
		return 0
	}
	return v.worlds[p.World]
}

func (v *view) who(p *process) Who {
	who := Who{World: v.world(p), PID: p.ID.PID()}
	if p.Rank >= 0 {
		who.Rank = new(p.Rank)
	}
	return who
}

// byRank groups the selected processes of each rank, such as a wrapper script and its child.
// Those without a rank are grouped too.
func (v *view) byRank() (groups [][]*process) {
	for rest := v.selected; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Rank == rest[0].Rank && rest[n].World == rest[0].World {
			n++
		}
		groups, rest = append(groups, rest[:n]), rest[n:]
	}
	return groups
}
