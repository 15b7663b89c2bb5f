package term

import (
	"cmp"
	"fmt"

	"github.com/dmbpf/dmbpf/analyze"
)

func printCollectives(p *page, r *analyze.Report) {
	printTable(p, "Collectives, by time", r.Collectives, append([]column[analyze.Collective]{
		{title: "WORLD", text: func(c analyze.Collective) string { return nonzero(int64(c.World)) }},
		nameColumn("COMMUNICATOR", func(c analyze.Collective) string { return cmp.Or(c.Name, c.Comm, "(others)") }),
		{title: "SIZE", optional: 1, text: func(c analyze.Collective) string {
			if c.Size <= 0 {
				return "?"
			}
			return fmt.Sprint(c.Size)
		}},
		nameColumn("FUNCTION", func(c analyze.Collective) string { return c.Op }),
	}, append(tallyColumns(func(c analyze.Collective) analyze.Tally { return c.Tally }),
		speedColumn(func(c analyze.Collective) *analyze.Flight { return c.Finished }))...)...)
}
