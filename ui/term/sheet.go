package term

import (
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
)

// A Sheet is the printed summary as plain words, for another medium to lay out.
type Sheet struct {
	Headline string
	Notes    []string
	Findings []SheetFinding
	Tables   []SheetTable
}

// A SheetFinding is a finding with the words that the summary adds to it.
type SheetFinding struct {
	analyze.Finding
	Title, Cost, Where string
}

// A SheetTable holds the top rows of a table, and counts the rest.
type SheetTable struct {
	Title   string
	Columns []SheetColumn
	Rows    [][]string
	More    int
}

// A SheetColumn is Left where it holds words, not figures.
type SheetColumn struct {
	Title string
	Left  bool
}

// NewSheet keeps at most rowLimit rows of each table.
func NewSheet(report *analyze.Report, selected bool, rowLimit int) *Sheet {
	p := &page{canvas: canvas{width: pipedWidth}, rowLimit: rowLimit, sheet: &Sheet{}}
	p.fill(report, PrintOptions{Selected: selected})
	s := p.sheet
	s.Headline, s.Notes = s.Notes[0], s.Notes[1:]
	for _, f := range report.Findings[:min(len(report.Findings), rowLimit)] {
		s.Findings = append(s.Findings, SheetFinding{f, findingKind(f), findingCost(f), findingPlace(f)})
	}
	return s
}

func sheetTable[Row any](title string, columns []column[Row], rows []Row, more int) SheetTable {
	table := SheetTable{Title: title, Rows: make([][]string, len(rows)), More: more}
	for _, s := range slices.DeleteFunc(measure(columns, rows), func(s *strip[Row]) bool { return s.text == nil }) {
		table.Columns = append(table.Columns, SheetColumn{s.title, s.left})
		for i, cell := range s.cells {
			table.Rows[i] = append(table.Rows[i], cell)
		}
	}
	return table
}

// Figures gives the count, bytes and time of a row as the summary marks them.
func Figures(t analyze.Tally) (count, bytes, time string) {
	return mark(t.OfCount(), float64(t.Count), whole), mark(t.OfBytes(), float64(t.Bytes), size), timeFigure(t)
}

// Share names a process and gives its share of time in calls.
func Share(r analyze.Rank) (name, share string) {
	return processName(r.Who, "rank "), shareColumn.text(r)
}
