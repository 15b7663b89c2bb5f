package term

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/dmbpf/dmbpf/analyze"
)

// sections are the parts of the printed summary, in order.
var sections = []func(*page, *analyze.Report){
	printFindings,
	printRanks,
	printClusters,
	printWaits,
	printCalls,
	printMovement,
	printPairs,
	printCollectives,
	printGPU,
	printFlows,
	printHardware,
	printPeaks,
	printRegions,
	printEnergy,
	printSites,
	printPaths,
	printNodes,
	printLosses,
}

// PrintOptions adjust [Print].
type PrintOptions struct {
	// All prints every row of each table, not only the top ones.
	All bool
	// Selected says that the report is of a part of its history.
	Selected bool
}

// topRows is how many rows of a table are printed by default.
const topRows = 10

// A page is the printed summary in the making.
type page struct {
	canvas
	rowLimit int
	lines    []string
	// sheet, if set, is given the paragraphs and tables too.
	sheet *Sheet
}

// Print writes a report for people to read.
func Print(out io.Writer, report *analyze.Report, options PrintOptions) error {
	_, err := io.WriteString(out, drawReport(canvasOf(out), report, options))
	return err
}

func drawReport(c canvas, report *analyze.Report, options PrintOptions) string {
	p := &page{canvas: c, rowLimit: topRows}
	if options.All {
		p.rowLimit = math.MaxInt
	}
	p.fill(report, options)
	return strings.Join(p.lines, "\n") + "\n"
}

func (p *page) fill(report *analyze.Report, options PrintOptions) {
	p.say(bold, headline(report))
	if len(report.Calls) == 0 {
		p.say(warning, emptyAdvice(report, options))
	}
	for _, section := range sections {
		section(p, report)
	}
	if !report.Exact {
		p.lines = append(p.lines, "")
		p.say(warning, "Not exact: ≥ marks a lower bound, ~ an estimate, ? an unknown figure.")
	}
}

func headline(r *analyze.Report) string {
	text := fmt.Sprintf("Traced %s for %s", plural(int64(r.Processes), "process", "processes"), duration(r.Seconds))
	if len(r.Calls) == 0 {
		return text + "."
	}
	return fmt.Sprintf("%s: %s.", text, callsOf(r.Total))
}

func callsOf(total analyze.Tally) string {
	if total.Count == 1 && total.OfCount() == analyze.Exactly {
		return "1 call"
	}
	return countFigure(total.Count, total.Accuracy) + " calls"
}

func emptyAdvice(r *analyze.Report, options PrintOptions) string {
	switch {
	case options.Selected:
		return "No call matches the selection. Widen it, or leave it out to see the whole recording."
	case len(r.Findings) > 0:
		return "No call returned while the job was traced."
	case r.LostEvents > 0 || len(r.Gaps) > 0:
		return "No MPI, CUDA or NCCL call was recorded, but some may have been missed; see below."
	}
	return "No MPI, CUDA or NCCL call was seen. While the job runs, `dmbpf doctor --pid PID` " +
		"lists the libraries that it maps and what can be traced in them."
}

// say adds a paragraph.
func (p *page) say(style ansi.Style, text string) {
	if p.sheet != nil {
		p.sheet.Notes = append(p.sheet.Notes, Clean(text))
	}
	for line := range strings.Lines(ansi.Wrap(Clean(text), p.width, "")) {
		p.lines = append(p.lines, p.paint(style, strings.TrimSuffix(line, "\n")))
	}
}

// printTable adds the first rows under a title, or nothing where there are none.
func printTable[Row any](p *page, title string, rows []Row, columns ...column[Row]) {
	if len(rows) == 0 {
		return
	}
	const indent = "  "
	shown := min(len(rows), p.rowLimit)
	if p.sheet != nil {
		p.sheet.Tables = append(p.sheet.Tables, sheetTable(title, columns, rows[:shown], len(rows)-shown))
	}
	p.lines = append(p.lines, "", p.paint(heading, title))
	for _, line := range drawTable(canvas{p.width - len(indent), p.color}, columns, rows[:shown]) {
		p.lines = append(p.lines, indent+line)
	}
	if shown < len(rows) {
		p.lines = append(p.lines, indent+p.paint(faint, fmt.Sprintf("… and %s more", whole(float64(len(rows)-shown)))))
	}
}

// greatestFirst gives a sorted copy, in which equal rows keep their order.
func greatestFirst[Row any](rows []Row, value func(Row) float64) []Row {
	// Rows are large, so the sort moves only their places.
	type place struct {
		value float64
		index int
	}
	places := make([]place, len(rows))
	for i, row := range rows {
		places[i] = place{value(row), i}
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(b.value, a.value), a.index-b.index) })
	sorted := make([]Row, len(rows))
	for i, p := range places {
		sorted[i] = rows[p.index]
	}
	return sorted
}
