package analyze

import (
	"cmp"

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
}

func (h *history) callSite(id trace.SiteID) CallSite {
	site := h.sites[id]
	return CallSite{File: site.File, Offset: site.Offset, Caller: site.Function}
}

func (t *callTable) sites(v *view) []Site {
	byID := map[uint64]*callCounter{}
	for _, p := range v.selected {
		for key, c := range t.bySite.of(p) {
			if key>>32 != 0 {
				entry(byID, key).merge(c)
			}
		}
	}
	byName := map[Site]*callCounter{}
	for key, c := range byID {
		entry(byName, Site{Function: v.ops[trace.OpID(key)], CallSite: v.callSite(trace.SiteID(key >> 32))}).merge(c)
	}
	return sortedRows(byName,
		func(site Site, c *callCounter) Site {
			site.Tally = c.tally(v, scope{function: site.Function})
			return site
		},
		func(a, b Site) int {
			return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.File, b.File),
				cmp.Compare(a.Offset, b.Offset), a.compare(b.Function), cmp.Compare(a.Caller, b.Caller))
		})
}
