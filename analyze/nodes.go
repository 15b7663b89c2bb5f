package analyze

import (
	"cmp"
	"slices"

	"github.com/dmbpf/dmbpf/trace"
)

// A Node is one tracer's part in a job of many.
type Node struct {
	Name  string  `json:"name"`
	Ranks []int32 `json:"ranks"`
	// FromSeconds and ToSeconds bound what has been heard from it, counted from the start of the recording.
	FromSeconds float64 `json:"from_seconds"`
	ToSeconds   float64 `json:"to_seconds"`
	// Finished is set once its tracer has ended in order, and Stale while a live one is overdue.
	Finished bool  `json:"finished"`
	Stale    bool  `json:"stale"`
	Clock    Clock `json:"clock"`
}

// A Clock says how a node's times were corrected.
type Clock struct {
	// OffsetSeconds is how far its wall clock was ahead, and DriftPPM how fast it gained.
	OffsetSeconds float64 `json:"offset_seconds"`
	DriftPPM      float64 `json:"drift_ppm"`
	// The uncertainty is how far its times may still be off, usually and at worst. It is nil where that is unknown.
	UncertaintySeconds    *float64 `json:"uncertainty_seconds"`
	MaxUncertaintySeconds *float64 `json:"max_uncertainty_seconds"`
	// Estimated says that the uncertainty is not a proven bound.
	Estimated bool `json:"estimated"`
}

// SetNodes describes the nodes of a joined history. The summary keeps the list, and does not change it.
func (s *Summary) SetNodes(nodes []trace.Node) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.history.nodes = nodes; s.found.detector != nil {
		s.found.detector.SetNodes(nodes)
	}
}

// nodeOf is nil in the history of a single node.
func (h *history) nodeOf(p *process) *trace.Node {
	if number := p.ID.Node(); number < len(h.nodes) {
		return &h.nodes[number]
	}
	return nil
}

// isBeside reports whether a process runs on the host of a component.
func (h *history) isBeside(p *process, component string) bool {
	node := h.nodeOf(p)
	return node == nil || node.Holds(component)
}

type nodeTable struct{}

func (nodeTable) report(v *view, r *Report) {
	origin := cmp.Or(v.origin, v.start)
	for _, n := range v.nodes {
		r.Nodes = append(r.Nodes, Node{
			Name: n.Name, Ranks: []int32{}, FromSeconds: seconds(n.Start - origin), ToSeconds: seconds(n.End - origin),
			Finished: n.Finished, Stale: n.Stale, Clock: clockOf(&n),
		})
		v.inexact = v.inexact || n.Stale
	}
	for _, p := range v.selected {
		if number := p.ID.Node(); p.Rank >= 0 && number < len(r.Nodes) && !slices.Contains(r.Nodes[number].Ranks, p.Rank) {
			r.Nodes[number].Ranks = append(r.Nodes[number].Ranks, p.Rank)
		}
	}
}

func clockOf(n *trace.Node) Clock {
	c := Clock{OffsetSeconds: seconds(n.Ahead), DriftPPM: n.Drift * 1e6}
	doubts := slices.SortedFunc(slices.Values(n.Doubts), func(a, b trace.Doubt) int { return cmp.Compare(a.Nanoseconds, b.Nanoseconds) })
	if count := len(doubts); count > 0 {
		c.UncertaintySeconds, c.MaxUncertaintySeconds = new(seconds(doubts[count/2].Nanoseconds)), new(seconds(doubts[count-1].Nanoseconds))
		c.Estimated = !n.Proven
	}
	return c
}
