package term

import "github.com/dmbpf/dmbpf/analyze"

func printRegions(p *page, r *analyze.Report) {
	printTable(p, "Regions, by time in calls", r.Regions, append([]column[analyze.Region]{
		nameColumn("REGION", func(r analyze.Region) string { return r.Name }),
	}, tallyColumns(func(r analyze.Region) analyze.Tally { return r.Tally })...)...)
}
