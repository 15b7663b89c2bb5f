package term

import "github.com/dmbpf/dmbpf/analyze"

func rankWho(r analyze.Rank) analyze.Who           { return r.Who }
func rankTally(r analyze.Rank) analyze.Tally       { return r.Tally }
func rankAccuracy(r analyze.Rank) analyze.Accuracy { return r.Accuracy }

var (
	shareColumn = column[analyze.Rank]{
		title: "SHARE", text: func(r analyze.Rank) string { return mark(r.OfSeconds(), r.Share, percent) },
		sortKey: "t", value: func(r analyze.Rank) float64 { return r.Share },
	}
	shareBarColumn = column[analyze.Rank]{
		minWidth: 10, maxWidth: 20, optional: 2,
		picture: func(r analyze.Rank, width int) string { return bar(r.Share, width) },
	}
	sentColumn = column[analyze.Rank]{
		title: "SENT", text: func(r analyze.Rank) string { return partOfBytes(r.SentBytes, r) },
	}
	receivedColumn = column[analyze.Rank]{
		title: "RECEIVED", text: func(r analyze.Rank) string { return partOfBytes(r.ReceivedBytes, r) },
	}
)

func partOfBytes(part int64, r analyze.Rank) string {
	if r.SentBytes+r.ReceivedBytes == 0 {
		return ""
	}
	return mark(r.OfBytes(), float64(part), size)
}

func printRanks(p *page, r *analyze.Report) {
	title, rows := "Ranks", r.Ranks
	if len(rows) > p.rowLimit {
		title, rows = "Ranks, by share of time in calls", greatestFirst(rows, shareColumn.value)
	}
	printTable(p, title, rows,
		rankColumn(rankWho),
		pidColumn(rankWho),
		nameColumn("NAME", func(r analyze.Rank) string { return r.Name }),
		countColumn("CALLS", rankTally),
		bytesColumn(rankTally),
		sentColumn.droppedAt(4),
		receivedColumn.droppedAt(5),
		column[analyze.Rank]{title: "TRACED", optional: 3, text: func(r analyze.Rank) string { return duration(r.TracedSeconds) }},
		timeColumn("IN CALLS", rankTally),
		shareColumn,
		shareBarColumn,
	)
}

func ranksPane() pane {
	return newPane("Ranks", "", func(p *analyze.Pulse) []analyze.Rated[analyze.Rank] { return p.Ranks },
		live(rankColumn(rankWho)),
		live(pidColumn(rankWho)),
		live(nameColumn("NAME", func(r analyze.Rank) string {
			if r.Exited {
				return r.Name + " (exited)"
			}
			return r.Name
		})).droppedAt(3),
		live(shareColumn),
		live(shareBarColumn),
		live(countColumn("CALLS", rankTally)).droppedAt(5),
		countRateColumn("CALLS/s", rankAccuracy),
		live(bytesColumn(rankTally)).droppedAt(4),
		byteRateColumn(rankAccuracy),
		trendColumn[analyze.Rank](byteRate),
	)
}
