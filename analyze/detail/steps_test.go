package detail_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/analyze/logical"
	"github.com/dmbpf/dmbpf/internal/synthetic"
	"github.com/dmbpf/dmbpf/trace"
)

type fataler interface {
	Fatal(...any)
	Context() context.Context
}

func steps(t fataler, index *detail.Index, view detail.StepView) *detail.Steps {
	view.Columns, view.Lanes = 2048, 16
	answer, err := index.Steps(t.Context(), view)
	must(t, err)
	return answer
}

func during(from, to int64) detail.StepView {
	return detail.StepView{Viewport: detail.Viewport{From: from, To: to}}
}

// swap has ranks 0 and 1 send to each other and wait. Rank 1 sends 30 ns late, and so rank 0's wait ends 25 ns after its own.
func swap(t *testing.T, more trace.Batch) *detail.Index {
	history := messyHistory(0)
	history[0].Ops[2].Never = ^trace.Roles(0)
	row := func(rank int, op trace.OpID, role trace.Role, match uint64, start, end int64) trace.Event {
		return trace.Event{Process: processID(rank), Op: op, Role: role, Match: match, End: origin + end, Duration: end - start, Peer: int32(1 - rank)}
	}
	more.Until, more.Events = origin+999, []trace.Event{
		row(0, 1, trace.Send, 1, 100, 110), row(1, 1, trace.Send, 2, 130, 140),
		row(1, 3, trace.Call, 0, 140, 145), row(1, 2, trace.Receive, 1, 140, 145),
		row(0, 2, trace.Receive, 2, 115, 180), row(0, 3, trace.Call, 0, 115, 180),
	}
	for _, part := range []*trace.Event{&more.Events[3], &more.Events[4]} {
		part.Flags, part.Within = trace.Part, 3
	}
	index := detail.New(origin, "", detail.Limits{})
	play(t, append(history, &more), index)
	return index
}

func TestStepsOfASwap(t *testing.T) {
	index := swap(t, trace.Batch{})
	got := steps(t, index, detail.StepView{})
	want(t, "lateness", got.Cells, "[{{100 110} 0 0 rank 0 MPI_Send 0 0 true} {{100 180} 0 1 rank 0 MPI_Wait 0 35 true} "+
		"{{101 140} 1 0 rank 1 MPI_Send 30 30 true} {{101 145} 1 1 rank 1 MPI_Wait 25 0 true}]")
	want(t, "the rest", []any{got.Columns, got.Messages, got.Most, got.Mark, got.Latest[0].End}, "[[{0 110 141} {1 145 181}] [[0 0 1 1] [1 0 0 1]] 35 0 180]")

	got = steps(t, index, detail.StepView{Differential: true, Viewport: detail.Viewport{From: 120, Selection: analyze.Selection{Ranks: []int32{0}}}})
	want(t, "differential lateness", got.Cells, "[{{100 180} 0 1 rank 0 MPI_Wait 0 5 true} "+
		"{{101 140} 1 0 rank 1 MPI_Send 30 0 false} {{101 145} 1 1 rank 1 MPI_Wait 0 0 false}]")
}

func TestStepsAreRefusedWhereCallsAreMissing(t *testing.T) {
	gap := func(op trace.OpID) trace.Batch {
		return trace.Batch{Gaps: []trace.Gap{{Process: processID(0), Op: op, Start: origin + 150, End: origin + 170, Cause: trace.Sampled}}}
	}
	for name, test := range map[string]struct {
		more trace.Batch
		want string
	}{
		"a gap in sends":             {gap(1), "&{gaps 200000 100 146}"},
		"a gap in every function":    {gap(0), "&{gaps 200000 100 146}"},
		"a gap that hides none":      {gap(3), "<nil>"},
		"a gap in copies":            {gap(4), "<nil>"},
		"a loss":                     {trace.Batch{Losses: []trace.Loss{{Time: origin + 150, Count: 1}}}, "&{losses 200000 151 181}"},
		"a loss that was seen later": {trace.Batch{Losses: []trace.Loss{{Time: origin + 900, Count: 1}}}, "&{losses 200000 0 0}"},
	} {
		index := swap(t, test.more)
		refusal := steps(t, index, detail.StepView{}).Refusal
		want(t, name, refusal, test.want)
		if refusal == nil || refusal.To == 0 {
			continue
		}
		// Only after the loss is a receive parted from its send.
		got := steps(t, index, during(refusal.From, refusal.To))
		if isLoose := refusal.Cause == "losses"; got.Operations == 0 || (got.Loose == 1) != isLoose || (got.Mark == analyze.About) != isLoose {
			t.Errorf("%s: the part that was offered has %+v", name, got)
		}
	}
}

func TestStepsOfALargeJob(t *testing.T) {
	job, dir := synthetic.Job{Ranks: 64, Events: 400_000, SlowRank: 9, Delay: 5 * time.Millisecond}, t.TempDir()
	must(t, job.Record(dir))
	index := load(t, dir, detail.Limits{})
	refusal := steps(t, index, detail.StepView{}).Refusal
	want(t, "cause", refusal.Cause, "too_many")

	view := during(refusal.From, refusal.To)
	view.Differential = true
	lanes := func() (labels []string) {
		got := steps(t, index, view)
		want(t, "where the delay was born", got.Latest[0].Who, "rank 9")
		for _, lane := range got.Lanes {
			labels = append(labels, fmt.Sprint(lane.Ranks[0], "×", len(lane.Ranks)))
		}
		return labels
	}
	// The slow rank's six neighbours wait for its halo, and all others in the sum.
	want(t, "folded", lanes(), "[0×57 5×6 9×1]")
	view.Unfolded = []int32{5}
	want(t, "unfolded", lanes(), "[0×57 5×1 8×1 10×1 13×1 25×1 57×1 9×1]")
	view.Unfolded, view.Selection.Ranks = nil, []int32{2, 9}
	want(t, "with a selection", lanes(), "[2×1 0×56 5×6 9×1]")
	view.Unfolded, view.Selection.Ranks = []int32{0}, nil
	if got := lanes(); len(got) > 16 || got[0] != "0×5" {
		t.Errorf("more than fit: %v", got)
	}

	forgetful := detail.New(synthetic.Start, "", detail.Limits{Events: 20_000})
	must(t, job.Play(forgetful))
	refusal = steps(t, forgetful, detail.StepView{}).Refusal
	if refusal.Cause != "not_kept" || steps(t, forgetful, during(refusal.From, refusal.To)).Operations == 0 {
		t.Errorf("without a recording: %+v", refusal)
	}
}

func TestAnyWindowHasTheLatenessOfTheWholeHistory(t *testing.T) {
	dir := t.TempDir()
	must(t, synthetic.Job{Ranks: 8, Events: 70_000, SlowRank: 5, Delay: time.Millisecond}.Record(dir))
	index := load(t, dir, detail.Limits{})
	end := index.Extent().End
	var events []trace.Event
	must(t, open(t, dir).Replay(trace.SinkFunc(func(batch *trace.Batch) error {
		events = append(events, batch.Events...)
		return nil
	})))
	whole, known := logical.Lay(events), map[string]bool{}
	for _, o := range whole {
		known[fmt.Sprint(o.Process.PID(), o.End-synthetic.Start, o.WorkLateness, o.Lateness)] = true
	}
	rapid.Check(t, func(r *rapid.T) {
		from := end * rapid.Int64Range(0, 999).Draw(r, "from") / 1000
		to := from + rapid.Int64Range(1e5, 1e7).Draw(r, "length")
		got, inside := steps(r, index, during(from, to)), 0
		for i := range whole {
			if at := whole[i].End - synthetic.Start; from <= at && at < to {
				inside++
			}
		}
		if got.Operations != inside || len(got.Cells) != inside || got.Loose > 0 {
			r.Fatalf("%d operations in %d cells, %d loose; want %d", got.Operations, len(got.Cells), got.Loose, inside)
		}
		for _, c := range got.Cells {
			if !known[fmt.Sprint(c.PID, c.End, c.Work, c.Call)] {
				r.Fatalf("the whole history has no %+v", c)
			}
		}
	})
}

func BenchmarkStepsAtTheLimit(b *testing.B) {
	dir := b.TempDir()
	must(b, synthetic.Job{Ranks: 1024, Events: 300_000}.Record(dir))
	index := load(b, dir, detail.Limits{})
	for from := int64(0); b.Loop(); from++ {
		if steps(b, index, during(from, 0)).Refusal != nil {
			b.Fatal("refused")
		}
	}
}
