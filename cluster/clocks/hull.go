package clocks

import (
	"cmp"
	"slices"
)

// A bound says that at a time on one node, another's offset exceeds its own by at least so much.
type bound struct{ time, least float64 }

// A hull keeps those of many bounds that a straight line can touch from above. They imply the others.
type hull struct {
	bounds []bound
	pruned int
}

func (h *hull) add(b bound) {
	if h.bounds = append(h.bounds, b); len(h.bounds) < 2*h.pruned+8 {
		return
	}
	slices.SortFunc(h.bounds, func(a, b bound) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.least, b.least)) })
	kept := h.bounds[:0]
	for _, c := range h.bounds {
		for n := len(kept); n >= 2; n-- {
			if a, b := kept[n-2], kept[n-1]; (b.least-a.least)*(c.time-a.time) > (c.least-a.least)*(b.time-a.time) {
				break
			}
			kept = kept[:n-1]
		}
		kept = append(kept, c)
	}
	h.bounds, h.pruned = kept, len(kept)
}
