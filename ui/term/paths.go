package term

import (
	"fmt"
	"math"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
)

func printPaths(p *page, r *analyze.Report) {
	printTree(p, "Call paths, by time", r.Paths)
	modules := map[string]bool{}
	for _, node := range r.Modules {
		modules[node.Module] = true
	}
	if delete(modules, ""); len(modules) > 1 {
		printTree(p, "Modules, by time", r.Modules)
	}
}

// A twig is a node of a tree with the lines that lead to it.
type twig struct {
	analyze.PathNode
	index int
	lines string
}

// printTree shows the paths to the traced functions that took longest.
func printTree(p *page, title string, tree analyze.CallTree) {
	var calls []int
	for i, node := range tree {
		if node.IsCall() {
			calls = append(calls, i)
		}
	}
	calls = greatestFirst(calls, func(i int) float64 { return tree[i].Seconds })
	limit, children := p.rowLimit, map[int][]int{}
	for _, i := range calls[:min(len(calls), limit)] {
		for ; i >= 0 && !slices.Contains(children[tree[i].Parent], i); i = tree[i].Parent {
			children[tree[i].Parent] = append(children[tree[i].Parent], i)
		}
	}
	twigs := twigsUnder(nil, tree, children, -1, "")
	if slices.ContainsFunc(twigs, func(t twig) bool { return t.Attributed > 0 }) {
		title += " (~ from sampled stacks)"
	}
	printTwigs(p, title, twigs, len(calls)-limit, append([]column[twig]{
		nameColumn("FUNCTION", func(t twig) string { return t.lines + t.Label() }),
		nameColumn("CALLED AT", func(t twig) string {
			if t.CalledAt == nil {
				return ""
			}
			return sitePlace(*t.CalledAt)
		}).droppedAt(1),
	}, tallyColumns(func(t twig) analyze.Tally {
		t.Estimated = t.Estimated || t.Attributed > 0
		return t.Tally
	})...))
}

// printTwigs prints all of them, and counts the paths that were left out.
func printTwigs(p *page, title string, twigs []twig, more int, columns []column[twig]) {
	limit := p.rowLimit
	p.rowLimit = math.MaxInt
	printTable(p, title, twigs, columns...)
	if p.rowLimit = limit; more > 0 {
		p.lines = append(p.lines, "  "+p.paint(faint, fmt.Sprintf("… and %s more", whole(float64(more)))))
	}
}

// twigsUnder indents only where paths part, since a deep one would run off the page.
func twigsUnder(twigs []twig, tree analyze.CallTree, children map[int][]int, parent int, indent string) []twig {
	siblings := slices.Sorted(slices.Values(children[parent]))
	for n, i := range siblings {
		own, below := "├ ", "│ "
		if len(siblings) == 1 {
			own, below = "", ""
		} else if n == len(siblings)-1 {
			own, below = "└ ", "  "
		}
		twigs = twigsUnder(append(twigs, twig{tree[i], i, indent + own}), tree, children, i, indent+below)
	}
	return twigs
}
