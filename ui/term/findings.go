package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/findings"
	"github.com/dmbpf/dmbpf/internal/units"
)

const (
	topFindings = 5
	// Waits, and findings on the live screen, are shown once they take this share of the history.
	notable = 0.01
)

func findingKind(f analyze.Finding) string {
	kind := strings.ReplaceAll(f.Kind, "_", " ")
	if f.World != 0 {
		return fmt.Sprintf("%s in job %d", kind, f.World)
	}
	return kind
}

func findingCost(f analyze.Finding) string {
	if f.Seconds == 0 {
		return ""
	}
	if f.Estimated {
		return "~" + duration(f.Seconds)
	}
	return duration(f.Seconds)
}

func findingTitle(f analyze.Finding) string {
	if cost := findingCost(f); cost != "" {
		return fmt.Sprintf("%s (%s): %s", findingKind(f), cost, f.Text)
	}
	return findingKind(f) + ": " + f.Text
}

func findingPlace(f analyze.Finding) string {
	where := fmt.Sprintf("from %s to %s", duration(f.FromSeconds), duration(f.ToSeconds))
	if f.CallSite != nil {
		return fmt.Sprintf("%s called by %s, %s", f.Op, DescribeSite(*f.CallSite), where)
	}
	return where
}

func printFindings(p *page, r *analyze.Report) {
	if len(r.Findings) == 0 {
		return
	}
	shown := r.Findings
	if p.rowLimit == topRows {
		shown = shown[:min(len(shown), topFindings)]
	}
	p.lines = append(p.lines, "", p.paint(heading, "Findings, by cost"))
	for i, f := range shown {
		p.sayAfter(fmt.Sprintf("%3d. ", i+1), warning, findingTitle(f))
		for _, line := range f.Evidence {
			p.sayAfter("     - ", nil, line)
		}
		p.sayAfter("     Where: ", nil, findingPlace(f))
		p.sayAfter("     Try: ", nil, f.Advice)
	}
	if more := len(r.Findings) - len(shown); more > 0 {
		p.sayAfter("  ", faint, fmt.Sprintf("… and %d more", more))
	}
}

// sayAfter adds a paragraph that hangs from a label.
func (p *page) sayAfter(label string, style ansi.Style, text string) {
	for line := range strings.SplitSeq(ansi.Wrap(Clean(text), max(p.width-len(label), 1), ""), "\n") {
		p.lines, label = append(p.lines, cut(label+p.paint(style, line), p.width)), padding("", len(label))
	}
}

func printWaits(p *page, r *analyze.Report) {
	if !slices.ContainsFunc(r.Waits, func(w analyze.Waits) bool { return w.Seconds >= notable*r.Seconds }) {
		return
	}
	time := func(title string, value func(analyze.Waits) float64) column[analyze.Waits] {
		return column[analyze.Waits]{title: title, text: func(w analyze.Waits) string {
			if value(w) == 0 {
				return ""
			}
			return duration(value(w))
		}}
	}
	caused := func(w analyze.Waits) float64 { return w.CausedSeconds }
	columns := []column[analyze.Waits]{
		rankColumn(func(w analyze.Waits) analyze.Who { return w.Who }),
		time("CAUSED", caused),
		time("WAITED", func(w analyze.Waits) float64 { return w.Seconds }),
	}
	var states []string
	for _, w := range r.Waits {
		for state := range w.States {
			states = append(states, state)
		}
	}
	slices.Sort(states)
	for _, state := range slices.Compact(states) {
		columns = append(columns, time(strings.ToUpper(roleName(state)), func(w analyze.Waits) float64 { return w.States[state] }).droppedAt(1))
	}
	printTable(p, "Proven waits, by the waiting that each rank caused", greatestFirst(r.Waits, caused), columns...)
}

// printClusters speaks only where the clusters say more than the table of ranks.
func printClusters(p *page, r *analyze.Report) {
	if len(r.Clusters) < 2 || len(r.Ranks) <= topRows {
		return
	}
	printTable(p, "Ranks that behave alike", r.Clusters,
		nameColumn("RANKS", func(c analyze.Cluster) string {
			return strings.TrimSuffix(rankName(c.World, new(int32)), "0") + units.Ranges(c.Ranks)
		}),
		column[analyze.Cluster]{title: "COUNT", text: func(c analyze.Cluster) string { return nonzero(int64(len(c.Ranks))) }},
		column[analyze.Cluster]{title: "IN CALLS", text: func(c analyze.Cluster) string { return mark(r.Total.OfSeconds(), c.Share, percent) }},
		nameColumn("MOSTLY IN", func(c analyze.Cluster) string { return c.Op }),
	)
}

// findingLines are the top findings that cost time, for the live screen, in at most the given number of lines.
func findingLines(c canvas, r *analyze.Report, room int) []string {
	p := &page{canvas: c}
	for _, f := range r.Findings {
		if len(p.lines) < room && (f.Seconds >= notable*r.Seconds || f.Kind == findings.Hang) {
			p.sayAfter(" ! ", warning, findingTitle(f))
		}
	}
	return p.lines[:min(len(p.lines), room)]
}

// news remembers which findings a plain stream has told of.
type news map[string]bool

// lines gives a line for each finding that the last report did not have.
func (told *news) lines(r *analyze.Report) (lines []string) {
	present := news{}
	for _, f := range r.Findings {
		key := fmt.Sprint(f.Kind, f.World, f.PID, f.Op)
		if !(*told)[key] && !present[key] {
			lines = append(lines, Clean(findingTitle(f)))
		}
		present[key] = true
	}
	*told = present
	return lines
}
