package detail

import (
	"context"
	"reflect"

	"github.com/dmbpf/dmbpf/analyze"
	"github.com/dmbpf/dmbpf/analyze/sankey"
)

// A PathQuery asks for the call paths of a selection.
type PathQuery struct {
	Selection analyze.Selection `json:"selection"`
	sankey.Options
}

// A selectedTree is all that no measure or open module changes.
type selectedTree struct {
	selection analyze.Selection
	analyze.CallTree
}

// Paths answers for the same range as [Index.Figures], once or with a draft first.
func (x *Index) Paths(ctx context.Context, query PathQuery, out func(d *sankey.Diagram, isDraft bool) error) error {
	if last := x.tree.Load(); last != nil && reflect.DeepEqual(last.selection, query.Selection) {
		return out(sankey.New(query.Options, last.CallTree), false)
	}
	s := x.snapshot()
	s.tellsPaths = true
	return s.countInSteps(ctx, query.Selection, func(c *count, isDraft bool) error {
		tree := c.summary.CallTree(analyze.ByFunction)
		if s.finished && !isDraft {
			x.tree.Store(&selectedTree{query.Selection, tree})
		}
		return out(sankey.New(query.Options, tree), isDraft)
	})
}
