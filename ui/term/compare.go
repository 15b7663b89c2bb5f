package term

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/compare"
)

// PrintComparison writes what differs between runs, and with all also what does not.
func PrintComparison(out io.Writer, c *compare.Comparison, all bool) error {
	p := &page{canvas: canvasOf(out), rowLimit: 2 * topRows}
	if all {
		p.rowLimit = math.MaxInt
	}
	rows := func(verdict compare.Verdict) []compare.Row {
		return slices.DeleteFunc(slices.Clone(c.Rows), func(r compare.Row) bool { return r.Verdict != verdict })
	}
	changed, unconfirmed := rows(compare.Changed), rows(compare.Unconfirmed)
	p.say(nil, "Baseline: "+strings.Join(c.Baseline, ", "))
	p.say(nil, "Candidate: "+strings.Join(c.Candidate, ", "))
	if c.Changed {
		p.say(bold, fmt.Sprintf("%s of %s changed.", whole(float64(len(changed))), plural(int64(len(c.Rows)), "figure", "figures")))
	} else {
		p.say(bold, fmt.Sprintf("No change is confirmed in any of %s.", plural(int64(len(c.Rows)), "figure", "figures")))
	}
	printRows(p, "Changed, by weight", "Changed call paths", changed)
	printRows(p, "Different, but not confirmed", "Call paths that differ, but not confirmed", unconfirmed)
	if all {
		printRows(p, "The same", "Call paths that are the same", rows(compare.Same))
	}
	if len(unconfirmed) > 0 {
		p.lines = append(p.lines, "")
		p.say(warning, "To settle those, give more runs of each kind, so that the spread between like runs is known, "+
			"and record with --exact where ~ marks a figure that is not exact.")
	}
	_, err := io.WriteString(out, strings.Join(p.lines, "\n")+"\n")
	return err
}

// printRows gives call paths a tree of their own, because their names would not fit a line.
func printRows(p *page, title, pathsTitle string, rows []compare.Row) {
	isPath := func(r compare.Row) bool { return r.Scope == compare.OfPath }
	printTable(p, title, slices.DeleteFunc(slices.Clone(rows), isPath), append([]column[compare.Row]{
		{title: "BY", left: true, text: func(r compare.Row) string { return r.Scope }},
		nameColumn("NAME", func(r compare.Row) string { return r.Name }),
	}, differenceColumns...)...)

	paths := slices.DeleteFunc(rows, func(r compare.Row) bool { return !isPath(r) })
	shown := min(len(paths), p.rowLimit)
	var tree analyze.CallTree
	children, leaves := map[int][]int{}, map[int]compare.Row{}
	for _, row := range paths[:shown] {
		parent := -1
		for depth, name := range row.Path {
			// Each measure of a path has a leaf of its own.
			at := slices.IndexFunc(children[parent], func(i int) bool { return tree[i].Name == name && depth < len(row.Path)-1 })
			if at < 0 {
				at, children[parent] = len(children[parent]), append(children[parent], len(tree))
				tree = append(tree, analyze.PathNode{Parent: parent, Frame: analyze.Frame{Name: name}})
			}
			parent = children[parent][at]
		}
		leaves[parent] = row
	}
	columns := []column[twig]{nameColumn("FUNCTION", func(t twig) string { return t.lines + t.Name })}
	for _, c := range differenceColumns {
		columns = append(columns, column[twig]{title: c.title, left: c.left, style: c.style, text: func(t twig) string {
			if row, ok := leaves[t.index]; ok {
				return c.text(row)
			}
			return ""
		}})
	}
	printTwigs(p, pathsTitle, twigsUnder(nil, tree, children, -1, ""), len(paths)-shown, columns)
}

var differenceColumns = []column[compare.Row]{
	{title: "MEASURE", left: true, text: func(r compare.Row) string { return r.Measure }},
	{title: "BASELINE", text: func(r compare.Row) string { return sideFigure(r.Baseline, r.Measure) }},
	{title: "CANDIDATE", text: func(r compare.Row) string { return sideFigure(r.Candidate, r.Measure) }},
	{title: "CHANGE", style: bold, text: func(r compare.Row) string {
		change := "new"
		if r.Change != nil {
			change = fmt.Sprintf("%+.1f%%", 100**r.Change)
		}
		if !r.Baseline.Exact || !r.Candidate.Exact {
			return "~" + change
		}
		return change
	}},
}

func sideFigure(s compare.Side, measure string) string {
	format := map[string]func(float64) string{compare.Count: compact, compare.Bytes: size, compare.Seconds: duration}[measure]
	figure := format(s.Mean)
	if !s.Exact {
		figure = "~" + figure
	}
	if s.Deviation != nil && *s.Deviation > 0 {
		figure += fmt.Sprintf(" ±%.0f%%", 100**s.Deviation/s.Mean)
	}
	return figure
}
