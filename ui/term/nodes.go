package term

import (
	"fmt"
	"math"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/internal/units"
)

func printNodes(p *page, r *analyze.Report) {
	concern := func(n analyze.Node) float64 {
		switch {
		case n.Stale:
			return math.Inf(1)
		case n.Clock.UncertaintySeconds == nil:
			return math.MaxFloat64
		}
		return *n.Clock.UncertaintySeconds
	}
	printTable(p, "Nodes, the least certain clock first", greatestFirst(r.Nodes, concern),
		nameColumn("NODE", func(n analyze.Node) string { return n.Name }),
		nameColumn("RANKS", func(n analyze.Node) string { return units.Ranges(n.Ranks) }),
		nameColumn("STATE", nodeState),
		column[analyze.Node]{title: "CLOCK OFFSET", text: func(n analyze.Node) string { return signedDuration(n.Clock.OffsetSeconds) }},
		column[analyze.Node]{title: "DRIFT", text: func(n analyze.Node) string { return fmt.Sprintf("%d ppm", int(math.Round(n.Clock.DriftPPM))) }},
		column[analyze.Node]{title: "UNCERTAIN BY", text: uncertainty},
	)
}

func nodeState(n analyze.Node) string {
	switch {
	case n.Stale:
		return "stale since " + duration(n.ToSeconds)
	case n.Finished:
		return "finished"
	}
	return "unfinished"
}

func signedDuration(seconds float64) string {
	if seconds < 0 {
		return "-" + duration(-seconds)
	}
	return duration(seconds)
}

func uncertainty(n analyze.Node) string {
	switch c := n.Clock; {
	case c.UncertaintySeconds == nil:
		return "?"
	case c.Estimated:
		return "~" + duration(*c.UncertaintySeconds)
	default:
		return duration(*c.UncertaintySeconds)
	}
}

// staleNodes names the first few, and is empty if there are none.
func staleNodes(r *analyze.Report) (text string) {
	const named = 3
	count := 0
	for _, n := range r.Nodes {
		if n.Stale {
			if count++; count <= named {
				text += " " + n.Name
			}
		}
	}
	switch {
	case count == 0:
		return ""
	case count > named:
		text += fmt.Sprintf(" and %d more", count-named)
	}
	return "stale:" + text
}
