// Package sankey folds call trees into a graph without cycles, in which time, bytes or
// calls flow from the outermost function through modules to the traced functions.
package sankey

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
)

// Options say what a diagram shows.
type Options struct {
	// Measure is "count", "seconds", or else bytes.
	Measure string `json:"measure"`
	// Open lists the modules that are shown by their functions.
	Open []string `json:"modules"`
}

// A Kind says what a node stands for.
type Kind string

// The kinds of node.
const (
	Module   Kind = "module"
	Function Kind = "function"
	// OtherFunctions are those of an open module that are light or have no name.
	OtherFunctions Kind = "other_functions"
	Call           Kind = "call"
	OtherCalls     Kind = "other_calls"
	// Unknown stands for callers that are unknown.
	Unknown Kind = "unknown"
)

// A Diagram has only the nodes and links that something flows through. All that enters a node leaves it, unless it is a call.
type Diagram struct {
	Nodes []Node `json:"nodes"`
	Links []Link `json:"links"`
}

// A Label names a node. Several nodes share one where a single node would close a cycle, as under a callback.
type Label struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Module string `json:"module"`
}

// IsCall reports whether a flow ends there. Such a node has all of its calls, whichever paths they were put down to.
func (l Label) IsCall() bool { return l.Kind == Call || l.Kind == OtherCalls }

// A Node is a step that paths share.
type Node struct {
	Label
	Flow
	// Opens is set for a module that has functions with names.
	Opens bool `json:"opens,omitempty"`
}

// A Link joins two nodes, by their places in Nodes.
type Link struct {
	From int `json:"from"`
	To   int `json:"to"`
	Flow
}

// A Flow is what passes through a node or link.
type Flow struct {
	// Value is the mean over the trees.
	Value float64           `json:"value"`
	Mark  analyze.Certainty `json:"mark"`
	// Parts lists, for each tree, the places of the nodes that add up to its own value.
	Parts [][]int `json:"-"`
}

const (
	// An open module shows up to maxFunctions, of which each must carry functionShare of what its heaviest does.
	maxFunctions  = 16
	functionShare = 0.02
	// The same for the traced functions of the diagram.
	maxCalls  = 8
	callShare = 0.002
)

// New makes one diagram of the trees of one or more runs.
func New(options Options, trees ...analyze.CallTree) *Diagram {
	b := builder{Options: options, trees: trees, places: map[Label][]int{}, links: map[turn]int{}}
	b.chooseHeavy()
	for run, tree := range trees {
		nodeOf := make([]int, len(tree))
		for i := range tree {
			from, label := outside, b.labelOf(&tree[i])
			if parent := tree[i].Parent; parent >= 0 {
				from = nodeOf[parent]
			}
			if from == outside || b.Nodes[from].Label != label {
				link := b.linkFrom(from, label)
				b.add(&link.Flow, run, i, true)
				b.add(&b.Nodes[link.To].Flow, run, i, !label.IsCall())
				from = link.To
			}
			nodeOf[i] = from
			if label.Kind == Module && tree[i].Name != "" {
				b.Nodes[from].Opens = true
			}
		}
	}
	return b.withoutIdle()
}

// outside is where the links to the outermost nodes come from, while a diagram is built.
const outside = -1

// A turn is the way on from a node.
type turn struct {
	from int
	to   Label
}

type builder struct {
	Options
	Diagram
	trees []analyze.CallTree
	// heavy holds the functions and calls that have nodes of their own.
	heavy  map[analyze.Frame]bool
	places map[Label][]int
	links  map[turn]int
	// next is indexed by node, and lists those that it links to.
	next [][]int
}

func (b *builder) measure(n *analyze.PathNode) (value float64, mark analyze.Certainty) {
	switch b.Measure {
	case "count":
		value, mark = float64(n.Count), n.OfCount()
	case "seconds":
		value, mark = n.Seconds, n.OfSeconds()
	default:
		value, mark = float64(n.Bytes), n.OfBytes()
	}
	return value, mark
}

func (b *builder) add(f *Flow, run, at int, dependsOnPath bool) {
	if f.Parts == nil {
		f.Parts = make([][]int, len(b.trees))
	}
	value, mark := b.measure(&b.trees[run][at])
	if dependsOnPath && b.trees[run][at].Attributed > 0 {
		mark = analyze.About
	}
	f.Value, f.Mark, f.Parts[run] = f.Value+value/float64(len(b.trees)), max(f.Mark, mark), append(f.Parts[run], at)
}

func (b *builder) chooseHeavy() {
	weights := map[analyze.Frame]float64{}
	for _, tree := range b.trees {
		for i := range tree {
			if value, _ := b.measure(&tree[i]); tree[i].Name != "" && tree[i].Parent >= 0 && !isRecursive(tree, i) {
				weights[tree[i].Frame] += value
			}
		}
	}
	b.heavy = map[analyze.Frame]bool{}
	// A traced function has no module.
	room, heaviest := map[string]int{"": maxCalls}, map[string]float64{}
	for _, module := range b.Open {
		room[module] = cmp.Or(room[module], maxFunctions)
	}
	for _, frame := range slices.SortedFunc(maps.Keys(weights), func(x, y analyze.Frame) int {
		return cmp.Or(cmp.Compare(weights[y], weights[x]), cmp.Compare(x.Name, y.Name))
	}) {
		heaviest[frame.Module] = max(heaviest[frame.Module], weights[frame])
		share := functionShare
		if frame.IsCall() {
			share = callShare
		}
		if room[frame.Module] > 0 && weights[frame] >= share*heaviest[frame.Module] {
			b.heavy[frame] = true
			room[frame.Module]--
		}
	}
}

// isRecursive reports whether a node lies under one of the same function, which holds its figures already.
func isRecursive(tree analyze.CallTree, at int) bool {
	for above := tree[at].Parent; above >= 0; above = tree[above].Parent {
		if tree[above].Frame == tree[at].Frame {
			return true
		}
	}
	return false
}

func (b *builder) labelOf(n *analyze.PathNode) Label {
	switch {
	case n.IsCall() && b.heavy[n.Frame]:
		return Label{Kind: Call, Name: n.Name}
	case n.IsCall():
		return Label{Kind: OtherCalls}
	case n.Frame == analyze.Frame{}:
		return Label{Kind: Unknown}
	case b.heavy[n.Frame], n.Parent < 0 && n.Name != "":
		return Label{Function, n.Name, n.Module}
	case n.Parent >= 0 && slices.Contains(b.Open, n.Module):
		return Label{Kind: OtherFunctions, Module: n.Module}
	}
	return Label{Kind: Module, Module: n.Module}
}

// linkFrom finds or makes the link to the first node with a label that does not lead back. Outermost nodes are
// kept apart from all others, so that a node is fed either by links alone or by none. The result is good until the next call.
func (b *builder) linkFrom(from int, label Label) *Link {
	if at, ok := b.links[turn{from, label}]; ok {
		return &b.Links[at]
	}
	to := len(b.Nodes)
	if at := slices.IndexFunc(b.places[label], func(node int) bool { return from != outside && !b.leads(node, from, map[int]bool{}) }); at >= 0 {
		to = b.places[label][at]
	} else if b.Nodes, b.next = append(b.Nodes, Node{Label: label}), append(b.next, nil); from != outside {
		b.places[label] = append(b.places[label], to)
	}
	if from != outside {
		b.next[from] = append(b.next[from], to)
	}
	b.links[turn{from, label}], b.Links = len(b.Links), append(b.Links, Link{From: from, To: to})
	return &b.Links[len(b.Links)-1]
}

func (b *builder) leads(from, to int, seen map[int]bool) bool {
	seen[from] = true
	return from == to || slices.ContainsFunc(b.next[from], func(next int) bool { return !seen[next] && b.leads(next, to, seen) })
}

func (b *builder) withoutIdle() *Diagram {
	d, places := &Diagram{Nodes: []Node{}, Links: []Link{}}, make([]int, len(b.Nodes))
	for i, node := range b.Nodes {
		if places[i] = len(d.Nodes); node.Value > 0 {
			d.Nodes = append(d.Nodes, node)
		}
	}
	for _, link := range b.Links {
		if link.From != outside && link.Value > 0 {
			d.Links = append(d.Links, Link{places[link.From], places[link.To], link.Flow})
		}
	}
	return d
}
