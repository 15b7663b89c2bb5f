package detail_test

import (
	"reflect"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/detail"
	"github.com/dmbpf/dmbpf/analyze/sankey"
	"github.com/dmbpf/dmbpf/internal/synthetic"
)

var deepJob = synthetic.Job{Ranks: 4, Events: 16_000, Stacks: 200}

func finished(t *testing.T, job synthetic.Job) *detail.Index {
	index := detail.New(synthetic.Start, "", detail.Limits{})
	must(t, job.Play(index))
	index.Finish()
	return index
}

func diagram(t *testing.T, index *detail.Index, query detail.PathQuery) (last *sankey.Diagram) {
	must(t, index.Paths(t.Context(), query, func(d *sankey.Diagram, _ bool) error { last = d; return nil }))
	return last
}

func TestEachDiagramIsThatOfItsOwnSelection(t *testing.T) {
	index := finished(t, deepJob)
	for _, selection := range []analyze.Selection{{}, {Ranks: []int32{1}}, {Ranks: []int32{2, 3}}, {Ops: []string{"MPI_Isend"}}, {}} {
		summary := analyze.NewSummaryOf(selection)
		must(t, deepJob.Play(summary))
		for _, options := range []sankey.Options{{}, {Measure: "count", Open: []string{"liblayer3.so"}}} {
			got := diagram(t, index, detail.PathQuery{Selection: selection, Options: options})
			if len(got.Nodes) < 20 || !reflect.DeepEqual(got, sankey.New(options, summary.CallTree(analyze.ByFunction))) {
				t.Errorf("%+v with %+v has a diagram of %d nodes that is not the report's", selection, options, len(got.Nodes))
			}
		}
	}
}

func TestSitesAreTheReportsThoughPathsAreLeftOut(t *testing.T) {
	summary := analyze.NewSummary()
	must(t, deepJob.Play(summary))
	got, _, err := finished(t, deepJob).Report(t.Context(), analyze.Selection{})
	if must(t, err); len(got.Sites) == 0 || !reflect.DeepEqual(got.Sites, summary.Report().Sites) {
		t.Errorf("got %+v", got.Sites)
	}
}

// A tree allocates for each of its nodes, so allocations show who builds one.
func TestCallTreesAreBuiltOnlyWhereTheyAreShown(t *testing.T) {
	flatJob := deepJob
	flatJob.Stacks = 0
	deep, flat := finished(t, deepJob), finished(t, flatJob)
	for name, ask := range map[string]func(index *detail.Index){
		"figures": func(index *detail.Index) {
			must(t, index.Figures(t.Context(), analyze.Selection{}, func(*detail.Figures, bool) error { return nil }))
		},
		"steps": func(index *detail.Index) {
			steps(t, index, during(0, 1e7))
			steps(t, index, during(1e7, 2e7))
		},
	} {
		if with, without := testing.AllocsPerRun(1, func() { ask(deep) }), testing.AllocsPerRun(1, func() { ask(flat) }); with > 2*without {
			t.Errorf("%s make %g allocations with call paths, and %g without", name, with, without)
		}
	}

	summary := analyze.NewSummary()
	must(t, deepJob.Play(summary))
	tree := summary.CallTree(analyze.ByFunction)
	again := testing.AllocsPerRun(1, func() { diagram(t, deep, detail.PathQuery{}) })
	if folding := testing.AllocsPerRun(1, func() { sankey.New(sankey.Options{}, tree) }); again > folding+100 {
		t.Errorf("a selection's second diagram makes %g allocations, and folding its tree %g", again, folding)
	}
}
