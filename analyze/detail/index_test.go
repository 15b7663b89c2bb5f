package detail_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/cluster"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

var tight = detail.Limits{Totals: 600, Events: 1 << 12, Rows: 1 << 11}

func load(t testing.TB, dir string, limits detail.Limits) *detail.Index {
	t.Helper()
	index, err := detail.Load(dir, open(t, dir), limits)
	must(t, err)
	return index
}

func drawSelection(t *rapid.T, length int64) (s analyze.Selection) {
	some := func(name string) bool { return rapid.IntRange(0, 3).Draw(t, name) == 0 }
	if !some("from the start") {
		s.From = length * rapid.Int64Range(0, 999).Draw(t, "from") / 1000
	}
	if !some("to the end") {
		s.To = s.From + 1 + length*rapid.Int64Range(0, 999).Draw(t, "length")/1000
	}
	if some("by rank") {
		s.Ranks = []int32{rapid.Int32Range(0, ranks).Draw(t, "rank")}
	}
	if some("by op") {
		s.Ops = []string{rapid.SampledFrom([]string{"mpi_send", "MPI_Irecv", "cuMemcpyAsync"}).Draw(t, "op")}
	}
	switch rapid.IntRange(0, 7).Draw(t, "by") {
	case 5:
		s.Pair = &analyze.RankPair{From: 0, To: 1}
	case 6:
		s.Regions = []string{"halo"}
	case 7:
		s.Devices = []int8{0}
	}
	return s
}

// figuresOf gives the parts of a report that the views show.
func figuresOf(t *rapid.T, r *analyze.Report) map[string]string {
	for i := range r.GPU {
		r.GPU[i].Finished = nil
	}
	parts := map[string]any{
		"seconds": r.Seconds, "total": r.Total, "calls": r.Calls, "pairs": r.Pairs, "unpaired": r.Unpaired, "ranks": r.Ranks, "ops": r.Ops,
		"movement": r.Movement, "gpu": r.GPU, "regions": r.Regions, "sites": r.Sites, "exact": r.Exact, "losses": r.Losses,
	}
	parts["flows"], parts["socket calls"] = r.Flows, r.SocketCalls
	for _, m := range r.Hardware {
		parts[m.Name] = fmt.Sprintf("%.0f in %v s, exact %v", *m.Total, m.Seconds, m.Exact)
	}
	for _, g := range r.Gaps {
		parts["gap in "+g.Op] = g.Seconds
	}
	texts := map[string]string{}
	for name, part := range parts {
		text, err := json.Marshal(part)
		must(t, err)
		texts[name] = string(text)
	}
	return texts
}

func TestEverySelectionGivesTheReportsFigures(t *testing.T) {
	history := messyHistory(70)
	dir := record(t, history)
	withoutOutline := record(t, history)
	must(t, os.RemoveAll(filepath.Join(withoutOutline, "outline_totals")))
	must(t, os.WriteFile(filepath.Join(withoutOutline, "manifest.json"),
		fmt.Appendf(nil, `{"format": 1, "start_ns": %d, "closed": true}`, origin), 0o644))
	live := func(dir string, limits detail.Limits) *detail.Index {
		index := detail.New(origin, dir, limits)
		t.Cleanup(func() { must(t, index.Close()) })
		play(t, history, index)
		return index
	}
	const forgetful = "live with no recording, and old events dropped"
	indexes := map[string]*detail.Index{
		"recorded": load(t, dir, detail.Limits{}), "recorded, in little memory": load(t, dir, tight),
		"recorded without an outline": load(t, withoutOutline, tight),
		"live":                        live("", detail.Limits{}), "live, in little memory": live(dir, tight),
		forgetful: live("", detail.Limits{Totals: tight.Totals, Events: tight.Events}),
	}
	recording, err := cluster.Open(dir)
	must(t, err)
	defer recording.Close()
	report := func(t *rapid.T, s analyze.Selection) *analyze.Report {
		summary, err := analyze.Read(recording, s)
		must(t, err)
		return summary.Report()
	}
	rapid.Check(t, func(t *rapid.T) {
		asked := drawSelection(t, recording.Info.End-origin)
		exact := report(t, asked)
		for name, index := range indexes {
			got, of, err := index.Report(t.Context(), asked)
			must(t, err)
			want := exact
			if of.From != asked.From || of.To != asked.To {
				if name != forgetful || of.From > asked.From || of.To < asked.To {
					t.Fatalf("%s: asked for %d to %d, and got %d to %d", name, asked.From, asked.To, of.From, of.To)
				}
				want = report(t, of)
			}
			gotFigures := figuresOf(t, got)
			for part, text := range figuresOf(t, want) {
				if gotFigures[part] != text {
					t.Fatalf("%s: %s:\n got %s\nwant %s", name, part, gotFigures[part], text)
				}
			}
		}
	})
}

func TestMemoryStaysWithinItsLimitsAndTotalsStayExact(t *testing.T) {
	limits := detail.Limits{Totals: 2000, Events: 1 << 13, Rows: 1 << 13}
	index, summary := detail.New(synthetic.Start, "", limits), analyze.NewSummary()
	must(t, synthetic.Job{Ranks: 4, Events: 400_000, GPU: true}.Play(analyze.Sinks{index, summary}))
	if totals, events, others := index.Rows(); totals > limits.Totals || events > 2*limits.Events || others > 2*limits.Rows {
		t.Errorf("it holds %d totals, %d events and %d other rows", totals, events, others)
	}
	got, _, err := index.Report(t.Context(), analyze.Selection{})
	must(t, err)
	want := summary.Report()
	if got.Total != want.Total || math.Abs(*got.Hardware[1].Mean / *want.Hardware[1].Mean - 1) > 1e-9 {
		t.Errorf("got %+v and %v, want %+v and %v", got.Total, *got.Hardware[1].Mean, want.Total, *want.Hardware[1].Mean)
	}
	f := figures(t, index, analyze.Selection{From: 1e9, To: 2e9})
	if !f.Widened || !f.Rough {
		t.Errorf("figures of a forgotten range are not marked: widened %v, rough %v", f.Widened, f.Rough)
	}
}

func TestTooManyClassesEndTheOldestHistory(t *testing.T) {
	job, limits := synthetic.Job{Ranks: 8, Events: 2000}, detail.Limits{Classes: 50}
	index := detail.New(synthetic.Start, "", limits)
	must(t, job.Play(index))
	if start := index.Extent().Start; start == 0 || figures(t, index, analyze.Selection{}).From != start {
		t.Errorf("the figures do not say that the history begins at %d", start)
	}
	dir := t.TempDir()
	must(t, job.Record(dir))
	if _, err := detail.Load(dir, open(t, dir), limits); err == nil {
		t.Error("a recording was opened in part")
	}
}

// It is for the race detector too.
func TestQueriesSeeWholeBatchesWhileTheHistoryGrows(t *testing.T) {
	const ranks, callsPerStep = 4, 14
	index, steps := detail.New(synthetic.Start, "", tight), 0
	var queries sync.WaitGroup
	must(t, synthetic.Job{Ranks: ranks, Events: 60_000}.Play(trace.SinkFunc(func(batch *trace.Batch) error {
		if steps++; steps%25 == 0 {
			queries.Go(func() {
				if count := figures(t, index, analyze.Selection{}).Total.Count; count%(ranks*callsPerStep) != 0 {
					t.Errorf("%d calls are no whole number of steps", count)
				}
				timeline(t, index, detail.Viewport{Columns: 50, Lanes: 8})
			})
		}
		return index.Add(batch)
	})))
	queries.Wait()
}
