package sankey_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/sankey"
)

// A path is "MODULE.FUNCTION ... CALL" with its bytes. One that ends in ~ was attributed.
type path struct {
	steps string
	bytes int64
}

func treeOf(paths ...path) (tree analyze.CallTree) {
	for _, p := range paths {
		steps, isAttributed := strings.CutSuffix(p.steps, "~")
		parent := -1
		for step := range strings.FieldsSeq(steps) {
			frame := analyze.Frame{Name: step, API: "mpi"}
			if module, name, isCaller := strings.Cut(step, "."); isCaller {
				frame = analyze.Frame{Name: name, Module: module}
			}
			at := slices.IndexFunc(tree, func(n analyze.PathNode) bool { return n.Parent == parent && n.Frame == frame })
			if at < 0 {
				at, tree = len(tree), append(tree, analyze.PathNode{Parent: parent, Frame: frame})
			}
			if parent, tree[at].Bytes = at, tree[at].Bytes+p.bytes; isAttributed {
				tree[at].Attributed++
			}
		}
	}
	return tree
}

func describe(d *sankey.Diagram) string {
	name := func(at int) string { return cmp.Or(d.Nodes[at].Name, d.Nodes[at].Module, string(d.Nodes[at].Kind)) }
	var links []string
	for _, l := range d.Links {
		links = append(links, fmt.Sprintf("%s>%s %s%g", name(l.From), name(l.To), map[analyze.Certainty]string{analyze.About: "~"}[l.Mark], l.Value))
	}
	return strings.Join(links, ", ")
}

func TestDiagramsOnPaper(t *testing.T) {
	solver := treeOf(
		path{"app.main app.step halo.x Send~", 600}, path{"app.main app.step halo.y Send", 300}, path{"app.main halo.z Bcast", 1},
		path{"app.main Reduce", 99}, path{"app.main halo.x Wait", 0})
	for name, test := range map[string]struct {
		open  []string
		trees []analyze.CallTree
		want  string
	}{
		"closed": {nil, []analyze.CallTree{solver}, "main>app ~900, app>halo ~900, halo>Send ~900, main>halo 1, halo>other_calls 1, main>Reduce 99"},
		"open": {
			[]string{"halo"}, []analyze.CallTree{solver},
			"main>app ~900, app>x ~600, x>Send ~600, app>y 300, y>Send 300, main>halo 1, halo>other_calls 1, main>Reduce 99",
		},
		"a callback": {
			nil, []analyze.CallTree{treeOf(path{"app.main app.solve lib.iterate app.apply Send", 8}, path{"app.main app.solve Send", 2})},
			"main>app 10, app>lib 8, lib>app 8, app>Send 8, app>Send 2",
		},
		"the mean of two runs": {
			nil, []analyze.CallTree{treeOf(path{"app.main Send", 10}), treeOf(path{"app.main Send", 20}, path{". Bcast", 4})},
			"main>Send 15, unknown>Bcast 2",
		},
	} {
		if got := describe(sankey.New(sankey.Options{Open: test.open}, test.trees...)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
	for _, node := range sankey.New(sankey.Options{}, solver).Nodes {
		if isGuess := node.Mark == analyze.About; isGuess == node.IsCall() || node.Opens != (node.Kind == sankey.Module) {
			t.Errorf("got %+v", node)
		}
	}
}

func TestFlowIsConservedAndNeverReturns(t *testing.T) {
	modules := rapid.SampledFrom([]string{"a", "b", "c"})
	caller := rapid.Custom(func(t *rapid.T) string {
		return modules.Draw(t, "module") + "." + rapid.StringMatching(`[f-z]?`).Draw(t, "function")
	})
	paths := rapid.SliceOf(rapid.Custom(func(t *rapid.T) path {
		steps := append(rapid.SliceOfN(caller, 1, 8).Draw(t, "callers"), rapid.StringMatching(`[A-T]`).Draw(t, "call"))
		return path{strings.Join(steps, " "), rapid.Int64Range(0, 1e6).Draw(t, "bytes")}
	}))
	rapid.Check(t, func(t *rapid.T) {
		var trees []analyze.CallTree
		var whole, ended float64
		runs := rapid.SliceOfN(paths, 1, 3).Draw(t, "runs")
		for _, run := range runs {
			trees = append(trees, treeOf(run...))
			for _, p := range run {
				whole += float64(p.bytes) / float64(len(runs))
			}
		}
		d := sankey.New(sankey.Options{Open: rapid.SliceOf(modules).Draw(t, "open")}, trees...)
		in, out := make([]float64, len(d.Nodes)), make([]float64, len(d.Nodes))
		for _, link := range d.Links {
			in[link.To], out[link.From] = in[link.To]+link.Value, out[link.From]+link.Value
		}
		differ := func(a, b float64) bool { return math.Abs(a-b) > 1e-9*whole }
		for i, node := range d.Nodes {
			if node.IsCall() {
				ended, out[i] = ended+node.Value, out[i]+node.Value
			}
			if differ(out[i], node.Value) || in[i] > 0 && differ(in[i], node.Value) {
				t.Fatalf("%+v takes %g and gives %g", node, in[i], out[i])
			}
		}
		if differ(ended, whole) {
			t.Fatalf("the calls have %g of %g", ended, whole)
		}
		// Taking away the links from nodes that nothing enters leaves only cycles.
		for links := d.Links; len(links) > 0; {
			rest := slices.DeleteFunc(slices.Clone(links), func(l sankey.Link) bool {
				return !slices.ContainsFunc(links, func(before sankey.Link) bool { return before.To == l.From })
			})
			if len(rest) == len(links) {
				t.Fatalf("a cycle in %s", describe(d))
			}
			links = rest
		}
	})
}
