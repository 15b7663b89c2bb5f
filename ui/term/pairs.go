package term

import "github.com/dmbpf/dmbpf/analyze"

func pairAccuracy(p analyze.Pair) analyze.Accuracy { return p.Accuracy }

func pairTally(p analyze.Pair) analyze.Tally {
	return analyze.Tally{Count: p.Messages, Bytes: p.Bytes, Accuracy: p.Accuracy}
}

var (
	fromColumn    = column[analyze.Pair]{title: "FROM", style: bold, text: func(p analyze.Pair) string { return rankName(p.World, &p.From) }}
	toColumn      = column[analyze.Pair]{title: "TO", style: bold, text: func(p analyze.Pair) string { return rankName(p.World, &p.To) }}
	pairAPIColumn = nameColumn("API", func(p analyze.Pair) string { return p.API })
)

func printPairs(p *page, r *analyze.Report) {
	bytes := bytesColumn(pairTally)
	printTable(p, "Pairs, by bytes", greatestFirst(r.Pairs, bytes.value),
		fromColumn, toColumn, pairAPIColumn, countColumn("MESSAGES", pairTally), bytes)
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
		live(countColumn("MESSAGES", pairTally)).droppedAt(2),
		countRateColumn("MSGS/s", pairAccuracy),
		live(bytesColumn(pairTally)).droppedAt(1),
		byteRateColumn(pairAccuracy),
	)
}
