package term

import (
	"strconv"

	"github.com/dmbpf/dmbpf/analyze"
)

// The columns that several tables share. Each takes the way from a row to its part.

func rankColumn[Row any](who func(Row) analyze.Who) column[Row] {
	return column[Row]{title: "RANK", style: bold, text: func(row Row) string { return rankName(who(row).World, who(row).Rank) }}
}

func pidColumn[Row any](who func(Row) analyze.Who) column[Row] {
	return column[Row]{title: "PID", text: func(row Row) string { return strconv.Itoa(who(row).PID) }}
}

func nameColumn[Row any](title string, name func(Row) string) column[Row] {
	return column[Row]{title: title, left: true, name: true, text: name}
}

func countColumn[Row any](title string, tally func(Row) analyze.Tally) column[Row] {
	return column[Row]{title: title, text: func(row Row) string { return countFigure(tally(row).Count, tally(row).Accuracy) }}
}

func errorsColumn[Row any](tally func(Row) analyze.Tally) column[Row] {
	return column[Row]{title: "ERRORS", style: warning, text: func(row Row) string { return nonzero(tally(row).Errors) }}
}

func bytesColumn[Row any](tally func(Row) analyze.Tally) column[Row] {
	return column[Row]{
		title:   "BYTES",
		text:    func(row Row) string { return bytesFigure(tally(row).Bytes, tally(row).Accuracy) },
		sortKey: "v", value: func(row Row) float64 { return float64(tally(row).Bytes) },
	}
}

func timeColumn[Row any](title string, tally func(Row) analyze.Tally) column[Row] {
	return column[Row]{
		title:   title,
		text:    func(row Row) string { return timeFigure(tally(row)) },
		sortKey: "t", value: func(row Row) float64 { return tally(row).Seconds },
	}
}

// tallyColumns are the count, errors, bytes and time of a row of calls.
func tallyColumns[Row any](tally func(Row) analyze.Tally) []column[Row] {
	return []column[Row]{countColumn("CALLS", tally), errorsColumn(tally), bytesColumn(tally), timeColumn("TIME", tally)}
}

// droppedAt makes a column optional.
func (c column[Row]) droppedAt(order int) column[Row] {
	c.optional = order
	return c
}

// live makes a column of the printed summary one of the live screen.
func live[Row any](c column[Row]) column[analyze.Rated[Row]] {
	if c.value != nil {
		c.minWidth = figureWidth
	}
	return adapt(c, func(r analyze.Rated[Row]) Row { return r.Row })
}

// figureWidth holds any size or time, such as "12.3 MiB".
const figureWidth = 8

func countRateColumn[Row any](title string, accuracy func(Row) analyze.Accuracy) column[analyze.Rated[Row]] {
	return column[analyze.Rated[Row]]{
		title: title, minWidth: figureWidth,
		text:    func(r analyze.Rated[Row]) string { return mark(accuracy(r.Row).OfCount(), r.Count, compact) },
		sortKey: "c", value: func(r analyze.Rated[Row]) float64 { return r.Count },
	}
}

func byteRateColumn[Row any](accuracy func(Row) analyze.Accuracy) column[analyze.Rated[Row]] {
	return column[analyze.Rated[Row]]{
		title: "BYTES/s", minWidth: figureWidth,
		text:    func(r analyze.Rated[Row]) string { return mark(accuracy(r.Row).OfBytes(), r.Bytes, size) },
		sortKey: "b", value: func(r analyze.Rated[Row]) float64 { return r.Bytes },
	}
}

// trendColumn draws the recent course of the rate in the column before it, newest on the right.
func trendColumn[Row any](value func(analyze.Rate) float64) column[analyze.Rated[Row]] {
	return column[analyze.Rated[Row]]{
		title: "TREND", minWidth: 8, maxWidth: 60, optional: 1,
		picture: func(r analyze.Rated[Row], width int) string {
			var values []float64
			for _, rate := range r.Trend[max(len(r.Trend)-width, 0):] {
				values = append(values, value(rate))
			}
			return sparkline(values)
		},
	}
}

func byteRate(r analyze.Rate) float64  { return r.Bytes }
func countRate(r analyze.Rate) float64 { return r.Count }
