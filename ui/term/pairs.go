package term

import "github.com/dmbpf/dmbpf/analyze"

func pairAccuracy(p analyze.Pair) analyze.Accuracy { return p.Accuracy }

var (
	fromColumn    = column[analyze.Pair]{title: "FROM", style: bold, text: func(p analyze.Pair) string { return rankName(p.World, &p.From) }}
	toColumn      = column[analyze.Pair]{title: "TO", style: bold, text: func(p analyze.Pair) string { return rankName(p.World, &p.To) }}
	pairAPIColumn = nameColumn("API", func(p analyze.Pair) string { return p.API })
)

func printPairs(p *page, r *analyze.Report) {
	bytes := bytesColumn(analyze.Pair.Tally)
	printTable(p, "Pairs, by bytes", greatestFirst(r.Pairs, bytes.value),
		fromColumn, toColumn, pairAPIColumn, countColumn("MESSAGES", analyze.Pair.Tally), bytes)
	if r.Unpaired.Count > 0 {
		p.lines = append(p.lines, "")
		p.say(warning, "Left out of the pairs: "+plural(r.Unpaired.Count, "send", "sends")+" with an unknown rank, peer or result.")
	}
}

func pairsPane() pane {
	return newPane("Pairs", "b", func(p *analyze.Pulse) []analyze.Rated[analyze.Pair] { return p.Pairs },
		live(fromColumn),
		live(toColumn),
		live(pairAPIColumn).droppedAt(3),
		live(countColumn("MESSAGES", analyze.Pair.Tally)).droppedAt(2),
		countRateColumn("MSGS/s", pairAccuracy),
		live(bytesColumn(analyze.Pair.Tally)).droppedAt(1),
		byteRateColumn(pairAccuracy),
	)
}
