package term

import "github.com/dmbpf/dmbpf/analyze"

func opTally(o analyze.OpTotal) analyze.Tally       { return o.Tally }
func opAccuracy(o analyze.OpTotal) analyze.Accuracy { return o.Accuracy }

var opColumn = nameColumn("FUNCTION", func(o analyze.OpTotal) string { return o.Op })

func printCalls(p *page, r *analyze.Report) {
	printTable(p, "Calls, by time", r.Ops,
		opColumn,
		countColumn("CALLS", opTally),
		errorsColumn(opTally),
		bytesColumn(opTally),
		column[analyze.OpTotal]{title: "SIZE UNKNOWN", optional: 1, style: warning, text: func(o analyze.OpTotal) string { return nonzero(o.UnknownBytes) }},
		timeColumn("TIME", opTally),
		column[analyze.OpTotal]{title: "UNFINISHED", optional: 2, style: warning, text: func(o analyze.OpTotal) string { return nonzero(o.Unfinished) }},
	)
}

func callsPane() pane {
	return newPane("Calls", "t", func(p *analyze.Pulse) []analyze.Rated[analyze.OpTotal] { return p.Ops },
		live(opColumn),
		live(timeColumn("TIME", opTally)),
		live(errorsColumn(opTally)),
		live(bytesColumn(opTally)).droppedAt(3),
		byteRateColumn(opAccuracy),
		live(countColumn("CALLS", opTally)).droppedAt(2),
		countRateColumn("CALLS/s", opAccuracy),
		trendColumn[analyze.OpTotal](countRate),
	)
}
