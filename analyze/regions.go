package analyze

import (
	"cmp"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A Region totals the calls made in one named stretch of the application.
type Region struct {
	Name string `json:"name"`
	Tally
}

type regionTable struct {
	byRegion ledger[trace.RegionID, counter]
}

func (t *regionTable) addEvents(_ *history, rows []row) {
	for i := range rows {
		if r := &rows[i]; r.Region != 0 && !isNested(r.Event) {
			t.byRegion.at(r.process, r.Region).addMixed(r)
		}
	}
}

func (t *regionTable) report(v *view, r *Report) {
	byName := map[string]*counter{}
	for _, p := range v.selected {
		for region, c := range t.byRegion.of(p) {
			keyed.Entry(byName, v.regions[region]).add(c)
		}
	}
	unseen := v.unseen(scope{})
	for gap := range v.gaps {
		// While a region's marks are sampled, calls lie in none, and no estimate makes up for them.
		if v.ops[gap.op].API == "region" && v.isSelected(gap.process) {
			unseen = unbounded
		}
	}
	r.Regions = sortedRows(byName,
		func(name string, c *counter) Region { return Region{name, v.tally(c, unseen)} },
		func(a, b Region) int { return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Name, b.Name)) })
}
