package term

import (
	"strings"
	"testing"
	"time"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/compare"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

func solverReport(t *testing.T, seed uint64, delay time.Duration) *analyze.Report {
	t.Helper()
	summary := analyze.NewSummary()
	if err := (synthetic.Job{Ranks: 12, Events: 12000, SlowRank: 5, Delay: delay, Seed: seed}).Play(summary); err != nil {
		t.Fatal(err)
	}
	return summary.Report()
}

func TestFindingsInPrintAndLive(t *testing.T) {
	r := solverReport(t, 1, 20*time.Millisecond)
	p := &page{canvas: canvas{width: 80}, rowLimit: topRows}
	for _, section := range []func(*page, *analyze.Report){printFindings, printClusters, printWaits} {
		section(p, r)
	}
	golden(t, "findings", strings.Join(append(p.lines, findingLines(p.canvas, r, 2)...), "\n")+"\n")

	var told news
	r.Findings[0].Text += "\x1b[2J\n"
	if first, again := told.lines(r), told.lines(r); len(first) != 1 || !isText(first[0]) || len(again) != 0 {
		t.Errorf("told %q and then %q", first, again)
	}
}

func TestPrintedComparison(t *testing.T) {
	var runs []compare.Run
	for i, name := range []string{"old-1", "old-2", "old-3", "new\x1b[2J"} {
		runs = append(runs, compare.Run{Name: name, Report: solverReport(t, uint64(i), time.Duration(i/3)*time.Millisecond)})
	}
	var out strings.Builder
	for _, baseline := range [][]compare.Run{runs[:3], runs[:1]} {
		if err := PrintComparison(&out, compare.NewEnsemble(baseline, runs[3:], compare.DefaultTolerance).Comparison, false); err != nil {
			t.Fatal(err)
		}
	}
	golden(t, "comparison", out.String())
}

func TestProgress(t *testing.T) {
	var piped, shown strings.Builder
	for _, out := range []*strings.Builder{&piped, &shown} {
		p := NewProgress(out, 4000)
		if p.due = (time.Time{}); out == &shown {
			p.out = out
		}
		_ = p.Add(&trace.Batch{Events: make([]trace.Event, 1000)})
		p.Clear()
	}
	if piped.Len() > 0 || !strings.HasSuffix(shown.String(), " 25% of 4.00k events\x1b[K\r\x1b[K") {
		t.Errorf("piped %q, shown %q", piped.String(), shown.String())
	}
}
