package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dmbpf/dmbpf/analyze"
)

var linkWords = strings.NewReplacer("net_", "", "_tx", " out", "_rx", " in", "tx", "out", "rx", "in")

func linkName(m analyze.Meter) string { return m.Component + " " + linkWords.Replace(m.Name) }

func printPeaks(p *page, r *analyze.Report) {
	links := slices.DeleteFunc(slices.Clone(r.Hardware), func(m analyze.Meter) bool { return m.Peak == nil })
	printTable(p, "Links, by peak", greatestFirst(links, func(m analyze.Meter) float64 { return m.Peak.BytesPerSecond }),
		column[analyze.Meter]{title: "LINK", left: true, name: true, style: bold, text: linkName},
		column[analyze.Meter]{title: "BYTES", optional: 1, text: func(m analyze.Meter) string { return mark(m.Certainty(), *m.Total, size) }},
		column[analyze.Meter]{title: "PEAK/s", text: func(m analyze.Meter) string { return size(m.Peak.BytesPerSecond) }},
		column[analyze.Meter]{title: "FROM", text: func(m analyze.Meter) string { return fmt.Sprintf("%.3fs", m.Peak.FromSeconds) }},
		column[analyze.Meter]{title: "TO", text: func(m analyze.Meter) string { return fmt.Sprintf("%.3fs", m.Peak.ToSeconds) }},
		nameColumn("CALLS UNDER IT", func(m analyze.Meter) string { return callsUnder(m.Peak) }),
	)
}

func callsUnder(peak *analyze.Peak) string {
	if len(peak.Calls) == 0 {
		return "none traced"
	}
	top := peak.Calls[0]
	text := fmt.Sprintf("%s, %s, %s", enclosingName(top.Function), processName(top.Who, "rank "), size(float64(top.Bytes)))
	if peak.Queued {
		text += ", queued earlier"
	}
	if len(peak.Calls) > 1 {
		text += fmt.Sprintf(" (+%d)", len(peak.Calls)-1)
	}
	return text
}
