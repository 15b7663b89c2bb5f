package detail

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/trace"
)

// A Category is one of the few kinds of call that have a colour each.
type Category uint8

// The categories.
const (
	Message Category = iota
	Collective
	Waiting
	GPUCopy
	File
	OtherCall
	categories
)

// CategoryNames holds the name of each [Category].
var CategoryNames = [categories]string{"Point to point", "Collective", "Waiting", "GPU copy", "File", "Other call"}

func categoryOf(role trace.Role, isWait bool) Category {
	switch role {
	case trace.Send, trace.Receive, trace.PostReceive, trace.Put, trace.Get:
		return Message
	case trace.Collective:
		return Collective
	case trace.FileRead, trace.FileWrite:
		return File
	case trace.Call, trace.Complete:
		if isWait {
			return Waiting
		}
		return OtherCall
	default:
		return GPUCopy
	}
}

func isWait(op string) bool {
	return slices.ContainsFunc([]string{"wait", "test", "probe", "synchronize", "query", "fence", "flush"},
		func(word string) bool { return strings.Contains(strings.ToLower(op), word) })
}

// A lens is a snapshot under a selection.
type lens struct {
	*snapshot
	summary *analyze.Summary
	// memberships and categories are indexed by class.
	memberships []analyze.Membership
	categories  []Category
	members     map[trace.ProcessID]analyze.Member
	ops         map[trace.OpID]string
	regions     map[trace.RegionID]string
	// waits is indexed by op.
	waits [math.MaxUint16 + 1]bool
}

// through takes the selection's range from window.
func (s *snapshot) through(selection analyze.Selection, window interval) *lens {
	selection.From, selection.To = window.from, window.to
	if window.to == math.MaxInt64 {
		selection.To = 0
	}
	l := &lens{
		snapshot: s, summary: analyze.NewSummaryOfTotals(selection, convert(s.running, func(r *running) findings.Running { return r.Running })),
		categories: make([]Category, len(s.classes)),
		ops:        map[trace.OpID]string{}, regions: map[trace.RegionID]string{},
	}
	l.summary.SetNodes(s.nodes)
	catalog := s.catalog
	if !s.tellsPaths {
		catalog.Paths = nil
	}
	l.add(&catalog)
	l.memberships, l.members = l.summary.Memberships(s.classes)
	for _, op := range s.catalog.Ops {
		l.ops[op.ID], l.waits[op.ID] = op.Name, isWait(op.Name)
	}
	for _, region := range s.catalog.Regions {
		l.regions[region.ID] = region.Name
	}
	for i := range s.classes {
		l.categories[i] = categoryOf(s.classes[i].Role, l.waits[s.classes[i].Op])
	}
	return l
}

func (l *lens) add(batch *trace.Batch) { _ = l.summary.Add(batch) } // A summary never fails.

// rangeOf gives the range of a selection, as far as the history is remembered.
func (s *snapshot) rangeOf(selection analyze.Selection) interval {
	window := interval{max(s.absolute(selection.From), s.horizon), math.MaxInt64}
	// The first samples begin just before the origin, and the whole history has all of them.
	if window.from == s.index.origin {
		window.from = 0
	}
	if selection.To > 0 {
		window.to = max(s.absolute(selection.To), window.from)
	}
	return window
}

// A rankID is a rank of one of the history's jobs.
type rankID struct {
	world int
	rank  int32
}

func (r rankID) String() string {
	if r.world != 0 {
		return fmt.Sprintf("%d:%d", r.world, r.rank)
	}
	return fmt.Sprint(r.rank)
}

func (r rankID) compare(other rankID) int {
	return cmp.Or(cmp.Compare(r.world, other.world), cmp.Compare(r.rank, other.rank))
}

// A Group is some ranks of one job, which a view shows as one and a click selects.
type Group struct {
	Label string  `json:"label"`
	World int     `json:"world,omitempty"`
	Ranks []int32 `json:"ranks,omitempty"`
}

func groupOf(ranks []rankID) Group {
	g := Group{Label: ranks[0].String(), World: ranks[0].world}
	for _, r := range ranks {
		g.Ranks = append(g.Ranks, r.rank)
	}
	if len(ranks) > 1 {
		g.Label += fmt.Sprint("–", ranks[len(ranks)-1].rank)
	}
	return g
}

// foldRanks cuts sorted ranks into about most runs, and also wherever kind changes.
func foldRanks[K comparable](ranks []rankID, most int, kind func(rankID) K) (runs [][]rankID) {
	size := (len(ranks) + most - 1) / most
	for len(ranks) > 0 {
		n := 1
		for n < min(size, len(ranks)) && kind(ranks[n]) == kind(ranks[0]) {
			n++
		}
		runs, ranks = append(runs, ranks[:n]), ranks[n:]
	}
	return runs
}

func worldOf(r rankID) int { return r.world }

// ranks lists the traced ranks in order: all of them, or the selected ones.
func (l *lens) ranks(onlySelected bool) (ranks []rankID) {
	for _, m := range l.members {
		if m.Rank != nil && (m.Selected || !onlySelected) {
			ranks = append(ranks, rankID{m.World, *m.Rank})
		}
	}
	return sortRanks(ranks)
}

func sortRanks(ranks []rankID) []rankID {
	slices.SortFunc(ranks, rankID.compare)
	return slices.Compact(ranks)
}

func nameOf(who analyze.Who) string {
	if who.Rank == nil {
		return fmt.Sprint("pid ", who.PID)
	}
	return fmt.Sprint("rank ", rankID{who.World, *who.Rank})
}
