package term

import (
	"cmp"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

func gapWho(g analyze.Gap) analyze.Who { return g.Who }

func printLosses(p *page, r *analyze.Report) {
	printTable(p, "Lost events", r.Losses,
		nameColumn("CAUSE", func(l analyze.Loss) string { return l.Cause }),
		column[analyze.Loss]{title: "EVENTS", style: warning, text: func(l analyze.Loss) string { return nonzero(l.Count) }},
	)
	printTable(p, "Not probed, by time", r.Gaps,
		rankColumn(gapWho),
		pidColumn(gapWho),
		nameColumn("FUNCTION", func(g analyze.Gap) string { return cmp.Or(g.Op, "(all)") }),
		nameColumn("CAUSE", func(g analyze.Gap) string { return g.Cause }),
		column[analyze.Gap]{title: "GAPS", text: func(g analyze.Gap) string { return nonzero(g.Count) }},
		column[analyze.Gap]{title: "TIME", style: warning, text: func(g analyze.Gap) string { return duration(g.Seconds) }},
	)
}

// missingLine says on one line what a report lacks. It is empty for an exact one.
func missingLine(r *analyze.Report) string {
	var parts []string
	if stale := staleNodes(r); stale != "" {
		parts = append(parts, stale)
	}
	if r.LostEvents > 0 {
		parts = append(parts, plural(r.LostEvents, "event", "events")+" lost ("+r.Losses[0].Cause+others(len(r.Losses))+")")
	}
	if len(r.Gaps) > 0 {
		parts = append(parts, "not always probed ("+r.Gaps[0].Cause+")")
	}
	if r.Total.UnknownBytes > 0 {
		parts = append(parts, plural(r.Total.UnknownBytes, "transfer", "transfers")+" of unknown size")
	}
	if r.Unpaired.Count > 0 {
		parts = append(parts, plural(r.Unpaired.Count, "send", "sends")+" in no pair")
	}
	if len(parts) == 0 && !r.Exact {
		return "not exact"
	}
	return Clean(strings.Join(parts, ", "))
}

func others(causes int) string {
	if causes > 1 {
		return ", and more"
	}
	return ""
}
