package analyze

import (
	"cmp"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Site totals the calls to one function from one place in the job's code.
type Site struct {
	Function
	CallSite
	Tally
}

// A CallSite is a place in the job's code.
type CallSite struct {
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
	// Caller is empty where the file has no symbol there.
	Caller string `json:"function"`
	// Source and Line are set where the file has debug information.
	Source string `json:"source,omitempty"`
	Line   int32  `json:"line,omitempty"`
}

func (h *history) callSite(id trace.SiteID) CallSite {
	site := h.sites[id]
	return CallSite{File: site.File, Offset: site.Offset, Caller: site.Function, Source: site.Source, Line: site.Line}
}

func (t *callTable) sites(v *view) []Site {
	byName, siteless := map[Site]*callCounter{}, map[Function]*callCounter{}
	for o, c := range t.byOrigin(v) {
		if site := v.pathOf(o).Site; site != 0 {
			keyed.Entry(byName, Site{Function: v.ops[o.op()], CallSite: v.callSite(site)}).merge(c)
		} else if c.count > 0 {
			keyed.Entry(siteless, v.ops[o.op()]).merge(c)
		}
	}
	return sortedRows(byName,
		func(site Site, c *callCounter) Site {
			site.Tally = c.tally(v, scope{function: site.Function})
			if stray := siteless[site.Function]; stray != nil {
				site.mayLack(stray.tally(v, scope{function: site.Function}))
			}
			return site
		},
		func(a, b Site) int {
			return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.File, b.File),
				cmp.Compare(a.Offset, b.Offset), a.compare(b.Function), cmp.Compare(a.Caller, b.Caller))
		})
}

// mayLack allows for calls of the same function that have no site, of which any may be this one's.
// They are counted all the same, so the report's own exactness stands.
func (s *Site) mayLack(stray Tally) {
	own, others := s.mostCalls(), stray.mostCalls()
	if s.Exact {
		s.Exact, s.Bounds = false, &Bounds{CountLow: s.Count}
	}
	if s.CountHigh, s.BytesHigh = nil, nil; own != nil && others != nil {
		s.CountHigh = new(*own + *others)
	}
}

// mostCalls is nil where no bound is known.
func (t Tally) mostCalls() *int64 {
	if t.Bounds == nil {
		return &t.Count
	}
	return t.CountHigh
}
