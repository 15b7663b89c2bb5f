package compare

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/sankey"
)

// runOf makes a run in which rank 0 sends to rank 1 through left, and to rank 2 through right, which main calls from two places.
func runOf(left, right, attributed int64) Run {
	node := func(parent int, name string, bytes int64) analyze.PathNode {
		n := analyze.PathNode{Parent: parent, Frame: analyze.Frame{Name: name, Module: "app"}, Tally: analyze.Tally{Bytes: bytes}, Attributed: attributed}
		if name == "MPI_Send" {
			n.Module, n.API = "", "mpi"
		}
		return n
	}
	run := runsOf("MPI_Send", analyze.Tally{Bytes: left + right})[0]
	run.Report.Paths = analyze.CallTree{
		node(-1, "main", left+right), node(0, "left", left), node(1, "MPI_Send", left),
		node(0, "right", right/2), node(3, "MPI_Send", right/2), node(0, "right", right/2), node(5, "MPI_Send", right/2),
	}
	run.Report.Pairs = []analyze.Pair{{Route: analyze.Route{To: 1}, Bytes: left}, {Route: analyze.Route{To: 2}, Bytes: right}}
	return run
}

func want(t *testing.T, what string, got any, wanted string) {
	t.Helper()
	if text := fmt.Sprint(got); text != wanted {
		t.Errorf("%s:\n got %s\nwant %s", what, text, wanted)
	}
}

func TestPaths(t *testing.T) {
	twice := func(r Run) []Run { return []Run{r, r} }
	pathless := runOf(600, 400, 0)
	pathless.Report.Paths = nil
	for name, test := range map[string]struct {
		before, after []Run
		want          string
	}{
		"bytes that took another path": {[]Run{runOf(600, 400, 0)}, []Run{runOf(400, 600, 0)}, "[left 600 400 true changed right 400 600 true changed]"},
		"attributed in a single run":   {[]Run{runOf(600, 400, 0)}, []Run{runOf(400, 600, 1)}, "[left 600 400 false unconfirmed right 400 600 false unconfirmed]"},
		"attributed, against several":  {twice(runOf(600, 400, 1)), []Run{runOf(400, 600, 1)}, "[left 600 400 false changed right 400 600 false changed]"},
		"a light one, against several": {twice(runOf(990, 10, 1)), []Run{runOf(1000, 0, 1)}, "[right 10 0 false unconfirmed left 990 1000 false same]"},
		"a light one, in several each": {twice(runOf(990, 10, 1)), twice(runOf(1000, 0, 1)), "[right 10 0 false changed left 990 1000 false same]"},
		"a run without paths":          {[]Run{pathless}, []Run{runOf(400, 600, 0)}, "[]"},
	} {
		var got []any
		for _, r := range NewEnsemble(test.before, test.after, DefaultTolerance).Rows {
			if r.Scope == OfPath {
				want(t, "name", r.Name, "main > "+r.Path[1]+" > MPI_Send")
				got = append(got, r.Path[1], r.Baseline.Mean, r.Candidate.Mean, r.Candidate.Exact, r.Verdict)
			}
		}
		want(t, name, got, test.want)
	}
}

func TestViewsOnPaper(t *testing.T) {
	e := NewEnsemble([]Run{runOf(99, 100, 0), runOf(101, 100, 0), runOf(100, 100, 0)}, []Run{runOf(300, 100, 0)}, DefaultTolerance)
	overview := e.Overview()
	want(t, "distances", overview.Distances[Bytes][2], fmt.Sprint([]float64{1. / 200, 1. / 201, 0, 200. / 400}))
	want(t, "verdicts", overview.Verdicts, "map[changed:3 same:3 unconfirmed:0]")

	var cells []any
	for _, c := range e.Matrix(Bytes).Cells {
		cells = append(cells, c.From, c.To, *c.Change, c.Verdict)
	}
	want(t, "cells", cells, "[0 1 2 changed 0 2 0 same]")
	want(t, "rows of one pair", e.List(RowQuery{Scope: OfPair, To: []int32{2}}).Rows[0].Candidate.Values, "[100]")

	d := e.Diagram(sankey.Options{Open: []string{"app"}})
	left := slices.IndexFunc(d.Nodes, func(n sankey.Node) bool { return n.Name == "left" })
	// The quartiles of three lie a sixth of the way in from the outer two.
	want(t, "left", fmt.Sprintf("%g %.2f %s", d.Nodes[left].Value, d.NodeRows[left].Boxes, d.NodeRows[left].Verdict),
		"150 [[99.00 99.17 100.00 100.83 101.00] [300.00 300.00 300.00 300.00 300.00]] changed")
	var verdicts []Verdict
	for _, row := range d.LinkRows {
		verdicts = append(verdicts, row.Verdict)
	}
	want(t, "links", verdicts, "[changed changed same same]")
}

func TestManyRanksShareCells(t *testing.T) {
	run := runsOf("", analyze.Tally{})[0]
	for rank := range int32(256) {
		run.Report.Pairs = append(run.Report.Pairs, analyze.Pair{Route: analyze.Route{From: rank, To: rank ^ 1}, Messages: 5})
	}
	m := NewEnsemble([]Run{run}, []Run{run}, DefaultTolerance).Matrix(Count)
	want(t, "matrix", []any{len(m.Ends), m.Ends[1].Label, len(m.Cells), m.Cells[1].Baseline.Mean}, "[64 4–7 64 20]")
}
