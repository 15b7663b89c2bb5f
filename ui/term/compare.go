package term

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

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
	printTable(p, "Changed, by weight", changed, comparisonColumns...)
	printTable(p, "Different, but not confirmed", unconfirmed, comparisonColumns...)
	if all {
		printTable(p, "The same", rows(compare.Same), comparisonColumns...)
	}
	if len(unconfirmed) > 0 {
		p.lines = append(p.lines, "")
		p.say(warning, "To settle those, give more runs of each kind, so that the spread between like runs is known, "+
			"and record with --exact where ~ marks a figure that is not exact.")
	}
	_, err := io.WriteString(out, strings.Join(p.lines, "\n")+"\n")
	return err
}

var comparisonColumns = []column[compare.Row]{
	{title: "BY", left: true, text: func(r compare.Row) string { return r.Scope }},
	nameColumn("NAME", func(r compare.Row) string { return r.Name }),
	{title: "MEASURE", left: true, text: func(r compare.Row) string { return r.Measure }},
	{title: "BASELINE", text: func(r compare.Row) string { return sideFigure(r.Baseline, r.Measure) }},
	{title: "CANDIDATE", text: func(r compare.Row) string { return sideFigure(r.Candidate, r.Measure) }},
	{title: "CHANGE", style: bold, text: func(r compare.Row) string {
		if r.Change == nil {
			return "new"
		}
		return fmt.Sprintf("%+.1f%%", 100**r.Change)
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
