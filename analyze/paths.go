package analyze

import (
	"cmp"
	"path"
	"slices"

	"github.com/dmbpf/dmbpf/internal/keyed"
	"github.com/dmbpf/dmbpf/trace"
)

// A CallTree holds the calls by the paths that led to them. A node comes before those under it,
// and the greatest time first among siblings. Its leaves are the traced functions.
type CallTree []PathNode

// A PathNode totals the traced calls at and under one step of a call path.
type PathNode struct {
	// Parent indexes the tree, and is -1 for a root.
	Parent int `json:"parent"`
	Frame
	// CalledAt is the place in the parent that called it. It is set in a tree [BySite], where it is known.
	CalledAt *CallSite `json:"called_at,omitempty"`
	Tally
	// Attributed counts the calls that were put down to this path by the sampled stack of a like call.
	// Unless it is 0, the figures are an estimate, whatever the Tally says of the calls themselves.
	Attributed int64 `json:"attributed_calls"`
}

// A Frame names a step of a call path. The zero Frame stands for callers that are unknown.
type Frame struct {
	// Name is the function's. It is empty in a tree [ByModule], and where the file has no symbol.
	Name string `json:"name"`
	// Module is the name of the program or library.
	Module string `json:"module"`
	// API is set instead of Module for a traced function.
	API string `json:"api,omitempty"`
}

// IsCall reports whether the frame is a traced function, and so a leaf.
func (f Frame) IsCall() bool { return f.API != "" }

// Label is a name for any frame.
func (f Frame) Label() string { return cmp.Or(f.Name, f.Module, "(unknown)") }

// PathTo returns the nodes from a root to the one at index.
func (t CallTree) PathTo(index int) (nodes []PathNode) {
	for ; index >= 0; index = t[index].Parent {
		nodes = append(nodes, t[index])
	}
	slices.Reverse(nodes)
	return nodes
}

// A Grain says which steps of call paths a tree tells apart.
type Grain uint8

// The grains of a tree.
const (
	// BySite tells apart the calls of one function from different places in its caller.
	BySite Grain = iota
	// ByFunction does not, so its paths outlast a new build of the program.
	ByFunction
	// ByModule joins all steps in a row that lie in one program or library.
	ByModule
)

// CallTree gives the tree of the selected calls so far. In a history without call paths, each path is cut at its site.
func (s *Summary) CallTree(grain Grain) CallTree {
	defer s.read()()
	for _, t := range s.tables {
		if calls, ok := t.(*callTable); ok {
			return calls.tree(newView(&s.history), grain)
		}
	}
	return nil
}

// An origin is the key of a [callTable]: an op, three marks, and above them a path or else a site.
// One key serves the tables of calls, sites and paths, because a lookup is most of what an event costs.
type origin uint64

const (
	hasPath origin = 1 << (16 + iota)
	nestedCall
	movesNothing
)

func (h *history) originOf(r *row) origin {
	o := origin(r.Site)<<32 | origin(r.Op)
	if r.Path != 0 && int(r.Path) <= len(h.paths) {
		o = origin(r.Path)<<32 | hasPath | origin(r.Op)
	}
	if isNested(r.Event) {
		o |= nestedCall
	}
	if !r.transfer {
		o |= movesNothing
	}
	return o
}

func (o origin) op() trace.OpID { return trace.OpID(o) }

// pathOf gives an origin that has only a site a path that is cut there.
func (h *history) pathOf(o origin) trace.Path {
	if o&hasPath == 0 {
		return trace.Path{Site: trace.SiteID(o >> 32), Cut: true}
	}
	return h.paths[trace.PathID(o>>32)]
}

// A branch is a [PathNode] in the making.
type branch struct {
	step
	callCounter
	attributed int64
	parent     *branch
	children   map[step]*branch
}

type step struct {
	Frame
	calledAt CallSite
}

func (b *branch) child(s step) *branch {
	if b.children == nil {
		b.children = map[step]*branch{}
	}
	child := keyed.Entry(b.children, s)
	child.step, child.parent = s, b
	return child
}

// A treeBuilder finds the branch of each path's innermost function once.
type treeBuilder struct {
	*view
	grain    Grain
	root     branch
	branches map[trace.Path]*branch
}

func (t *callTable) tree(v *view, grain Grain) CallTree {
	b := treeBuilder{view: v, grain: grain, branches: map[trace.Path]*branch{}}
	for o, c := range t.byOrigin(v) {
		if o&nestedCall != 0 {
			continue
		}
		if o&movesNothing != 0 { // An allocation adds no bytes.
			c.bytes, c.unknownBytes = 0, 0
			if c.guess != nil {
				c.guess = &guess{count: c.guess.count, unbounded: c.guess.unbounded}
			}
		}
		p, function := v.pathOf(o), v.ops[o.op()]
		leaf := b.branchOf(p).child(step{Frame{Name: function.Op, API: function.API}, b.calledAt(p.Site)})
		for ; leaf != nil; leaf = leaf.parent {
			// An estimate stands for calls that had no stack taken, whatever its example had.
			if leaf.merge(c); !p.Observed && p.Caller != 0 {
				leaf.attributed += c.count
			} else if c.guess != nil {
				leaf.attributed += c.guess.count.likely
			}
		}
	}
	return b.flatten(CallTree{}, &b.root, -1)
}

func (b *treeBuilder) calledAt(site trace.SiteID) CallSite {
	if b.grain != BySite {
		return CallSite{}
	}
	return b.callSite(site)
}

func (b *treeBuilder) branchOf(p trace.Path) *branch {
	if found := b.branches[p]; found != nil {
		return found
	}
	parent, from := &b.root, CallSite{}
	if caller, known := b.paths[p.Caller]; known && p.Caller < p.ID {
		parent, from = b.branchOf(caller), b.calledAt(caller.Site)
	} else if p.Cut || p.Site == 0 {
		parent = parent.child(step{})
	}
	site := b.sites[p.Site]
	frame := Frame{Name: site.Function, Module: path.Base(site.File)}
	if b.grain == ByModule {
		frame.Name = ""
	}
	// Frames without a name cannot be told apart but by their sites.
	if p.Site != 0 && (b.grain == BySite || frame.Name != "" || frame != parent.Frame) {
		parent = parent.child(step{frame, from})
	}
	b.branches[p] = parent
	return parent
}

func (b *treeBuilder) flatten(tree CallTree, parent *branch, index int) CallTree {
	children := sortedRows(parent.children, func(_ step, child *branch) *branch { return child }, func(x, y *branch) int {
		return cmp.Or(cmp.Compare(y.nanoseconds, x.nanoseconds), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Module, y.Module),
			cmp.Compare(x.calledAt.Offset, y.calledAt.Offset), cmp.Compare(x.calledAt.File, y.calledAt.File))
	})
	for _, child := range children {
		node, touched := PathNode{Parent: index, Frame: child.Frame, Attributed: child.attributed}, scope{}
		if child.IsCall() {
			touched.function = Function{API: child.API, Op: child.Name}
		}
		if node.Tally = child.tally(b.view, touched); child.calledAt.File != "" {
			node.CalledAt = &child.calledAt
		}
		tree = b.flatten(append(tree, node), child, len(tree))
	}
	return tree
}
